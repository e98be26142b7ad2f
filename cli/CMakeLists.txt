add_executable(hsareplay
  agent_output.cpp
  agent_setup.cpp
  command_line.cpp
  console.cpp
  counters.cpp
  diagnose.cpp
  dump.cpp
  engine.cpp
  event_filter.cpp
  explore.cpp
  export.cpp
  info.cpp
  installation.cpp
  launch.cpp
  machine_choice.cpp
  main.cpp
  minimize.cpp
  odd_one_out.cpp
  real_launch.cpp
  record.cpp
  recover.cpp
  replay.cpp
  rgp_printing.cpp
  run.cpp
  trim.cpp)
target_link_libraries(hsareplay PRIVATE
  hsareplay_agent_settings hsareplay_mock hsareplay_recorder hsareplay_reproduce CLI11::CLI11)
target_compile_definitions(hsareplay PRIVATE HSAREPLAY_LIBDIR="${HSAREPLAY_LIBDIR}")
set_target_properties(hsareplay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(hsareplay agents hsareplay-capture hsareplay-driver hsareplay-scheduler hsa-runtime64 rocm-dbgapi)
hsareplay_reuse_headers(hsareplay)
install(TARGETS hsareplay RUNTIME DESTINATION bin)

# Parsing is not worth the optimiser's minute.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
