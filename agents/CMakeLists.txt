# What the command checks before a run, and the agents when they start.
set(settings base/settings.cpp counters/catalogue.cpp counters/counter_list.cpp counters/formula.cpp
  counters/occupancy.cpp counters/passes.cpp debug/options.cpp rgp/rgp_settings.cpp)
hsareplay_target(hsareplay_agent_settings STATIC SOURCES ${settings} LINKS hsareplay_pal)

add_library(hsareplay_switch OBJECT base/switch.cpp)
target_include_directories(hsareplay_switch PRIVATE ${PROJECT_SOURCE_DIR})
add_library(hsareplay-switch SHARED $<TARGET_OBJECTS:hsareplay_switch>)
target_link_libraries(hsareplay-switch PRIVATE ${CMAKE_DL_LIBS})
hsareplay_guest_library(hsareplay-switch exports.map)
install(DIRECTORY include/hsareplay DESTINATION include)

hsareplay_target(hsareplay_agent STATIC SOURCES base/*.cpp files/*.cpp EXCEPT ${settings} base/switch.cpp
  LINKS hsareplay_agent_settings hsareplay_output)
hsareplay_target(hsareplay_hsa_agent OBJECT SOURCES hsa/*.cpp LINKS hsareplay_agent)
hsareplay_target(hsareplay_rgp_capture STATIC SOURCES rgp/capture.cpp LINKS hsareplay_rocm)

add_custom_target(agents DEPENDS hsareplay-switch)

# The agent in the folder `name`. It is a shared library, so that a program can find it by name once it is loaded.
function(hsareplay_agent name)
  hsareplay_target(hsareplay-${name} SHARED SOURCES ${name}/*.cpp EXCEPT ${settings} rgp/capture.cpp
    LINKS hsareplay_agent hsareplay_switch ${ARGN})
  hsareplay_guest_library(hsareplay-${name} exports.map)
  add_dependencies(agents hsareplay-${name})
endfunction()

hsareplay_agent(trace hsareplay_hsa_agent)
hsareplay_agent(counters hsareplay_hsa_agent)
hsareplay_agent(rgp hsareplay_hsa_agent hsareplay_rgp_capture)

hsareplay_agent(debug)
target_include_directories(hsareplay-debug SYSTEM PRIVATE ${LIBDW_INCLUDE_DIR})

include(opencl/constants.cmake)
hsareplay_list_opencl_constants(${CMAKE_CURRENT_BINARY_DIR}/opencl_constants.inc)
hsareplay_agent(opencl)
target_include_directories(hsareplay-opencl SYSTEM PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR} ${OPENCL_INCLUDE_DIR} ${LIBDW_INCLUDE_DIR})
