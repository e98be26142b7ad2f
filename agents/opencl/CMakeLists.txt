include(constants.cmake)
hsareplay_list_opencl_constants(${CMAKE_CURRENT_BINARY_DIR}/opencl_constants.inc)
hsareplay_agent(LINKS hsareplay_symbols)
target_include_directories(hsareplay-opencl SYSTEM PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR} ${OPENCL_INCLUDE_DIR})
