add_library(hsareplay_replay STATIC
  backend.cpp
  engine.cpp
  findings.cpp
  plan/call_plan.cpp
  plan/index_bases.cpp
  plan/object_map.cpp
  plan/planner.cpp
  plan/step_stream.cpp
  plan/turn_order.cpp
  play/contents.cpp
  play/facts.cpp
  play/live_call.cpp
  play/packets.cpp
  play/player.cpp
  play/stand_in_code.cpp
  play/stand_in_memory.cpp
  play/waits.cpp
  real/real_machine.cpp
  report.cpp
  script/counter_values_file.cpp
  script/fault_spec.cpp
  script/scenario_file.cpp
  script/toml_file.cpp
  step_board.cpp
  supervisor.cpp
  survey.cpp)
add_subdirectory(diagnosis)
add_subdirectory(explore)
add_subdirectory(recorded)
add_subdirectory(testkit)
target_link_libraries(hsareplay_replay PUBLIC hsareplay_run ${CMAKE_DL_LIBS} PRIVATE ${LIBDW_LIBRARY})
target_include_directories(hsareplay_replay SYSTEM PRIVATE ${LIBDW_INCLUDE_DIR} ${TOML_INCLUDE_DIR})
# toml++ serves as headers, and a few lines a run are not worth the optimiser's time.
set_source_files_properties(script/scenario_file.cpp script/toml_file.cpp
  PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
hsareplay_reuse_headers(hsareplay_replay)

# What turns a failure into something to pass on: a page, a small trace, a program.
add_library(hsareplay_reproduce STATIC
  export/call_expression.cpp
  export/cpp_program.cpp
  export/outline.cpp
  export/prelude.cpp
  export/statements.cpp
  export/variables.cpp
  html/graph_svg.cpp
  html/markup.cpp
  html/page.cpp
  html/timeline.cpp
  minimize/atoms.cpp
  minimize/cut.cpp
  minimize/failure.cpp
  minimize/minimizer.cpp
  minimize/shrink_trace.cpp)
target_link_libraries(hsareplay_reproduce PUBLIC hsareplay_replay)
hsareplay_reuse_headers(hsareplay_reproduce)

# Suites of cases, here or on a cluster. They only start processes and wait.
add_library(hsareplay_suite STATIC
  cluster/slurm_array.cpp
  suite/case_result.cpp
  suite/case_run.cpp
  suite/file_difference.cpp
  suite/suite_runner.cpp
  suite/test_case.cpp)
target_link_libraries(hsareplay_suite PUBLIC hsareplay_replay)
target_include_directories(hsareplay_suite SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_compile_options(hsareplay_suite PRIVATE -O0)
