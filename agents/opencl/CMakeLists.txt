include(constants.cmake)
hsareplay_list_opencl_constants(${CMAKE_CURRENT_BINARY_DIR}/opencl_constants.inc)

hsareplay_agent(opencl
  SOURCES
    call.cpp
    call_sites.cpp
    call_text.cpp
    commands.cpp
    constants.cpp
    entry_points.cpp
    functions.cpp
    opencl_agent.cpp
    opencl_files.cpp
    queues.cpp
    sampler.cpp)
target_include_directories(hsareplay-opencl SYSTEM PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR} ${OPENCL_INCLUDE_DIR} ${LIBDW_INCLUDE_DIR})
