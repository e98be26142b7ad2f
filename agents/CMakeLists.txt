# What the command checks before a run, and the agents when they start.
add_library(hsareplay_agent_settings STATIC
  base/settings.cpp
  counters/catalogue.cpp
  counters/counter_list.cpp
  counters/formula.cpp
  counters/occupancy.cpp
  counters/passes.cpp
  debug/options.cpp
  rgp/rgp_settings.cpp)
target_link_libraries(hsareplay_agent_settings PUBLIC hsareplay_pal)
hsareplay_reuse_headers(hsareplay_agent_settings)

add_library(hsareplay_switch OBJECT base/switch.cpp)
target_include_directories(hsareplay_switch PRIVATE ${PROJECT_SOURCE_DIR})
add_library(hsareplay-switch SHARED $<TARGET_OBJECTS:hsareplay_switch>)
target_link_libraries(hsareplay-switch PRIVATE ${CMAKE_DL_LIBS})
hsareplay_guest_library(hsareplay-switch exports.map)
install(DIRECTORY include/hsareplay DESTINATION include)

add_library(hsareplay_agent STATIC
  base/agent.cpp
  base/ids.cpp
  output/application.cpp
  output/atp_file.cpp
  output/cells.cpp
  output/growing_file.cpp
  output/output_folder.cpp
  output/rcp_ids.cpp
  output/sectioned_file.cpp
  output/timeline.cpp)
target_link_libraries(hsareplay_agent PUBLIC hsareplay_agent_settings ${CMAKE_DL_LIBS})

add_library(hsareplay_hsa_agent OBJECT
  hsa/dispatch_timer.cpp
  hsa/entry_points.cpp
  hsa/hsa_agent.cpp
  hsa/kernels.cpp
  hsa/machine.cpp
  hsa/ring_guard.cpp
  hsa/watcher.cpp)
target_link_libraries(hsareplay_hsa_agent PUBLIC hsareplay_agent)
hsareplay_reuse_headers(hsareplay_agent hsareplay_hsa_agent)

add_custom_target(agents DEPENDS hsareplay-switch)

# Shared, so that it has a name by which a program can find it once it is loaded.
function(hsareplay_agent name)
  cmake_parse_arguments(PARSE_ARGV 1 agent "" "" "SOURCES;LIBRARIES")
  add_library(hsareplay-${name} SHARED ${agent_SOURCES} $<TARGET_OBJECTS:hsareplay_switch>)
  target_link_libraries(hsareplay-${name} PRIVATE hsareplay_agent ${agent_LIBRARIES})
  hsareplay_guest_library(hsareplay-${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  hsareplay_reuse_headers(hsareplay-${name})
  add_dependencies(agents hsareplay-${name})
endfunction()

hsareplay_agent(trace
  SOURCES
    trace/backlog.cpp
    trace/call_text.cpp
    trace/copy_timer.cpp
    trace/extension_tables.cpp
    trace/trace_agent.cpp
    trace/trace_files.cpp
  LIBRARIES hsareplay_hsa_agent)

hsareplay_agent(counters
  SOURCES
    counters/counter_agent.cpp
    counters/counter_files.cpp
    counters/earlier_passes.cpp
    counters/gpu_profile.cpp
    counters/isa_dumps.cpp
    counters/serializer.cpp
  LIBRARIES hsareplay_hsa_agent)

hsareplay_agent(debug
  SOURCES
    debug/code_object.cpp
    debug/debug_agent.cpp
    debug/debugger.cpp
    debug/line_table.cpp
    debug/listing.cpp
    debug/wave_report.cpp
    debug/wave_text.cpp)
target_include_directories(hsareplay-debug SYSTEM PRIVATE ${LIBDW_INCLUDE_DIR})

add_library(hsareplay_rgp_capture STATIC rgp/capture.cpp)
target_link_libraries(hsareplay_rgp_capture PUBLIC hsareplay_rgp_file)
hsareplay_reuse_headers(hsareplay_rgp_capture)
hsareplay_agent(rgp SOURCES rgp/rgp_agent.cpp LIBRARIES hsareplay_hsa_agent hsareplay_rgp_capture)

add_subdirectory(opencl)
