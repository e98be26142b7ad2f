add_library(integration_support STATIC command.cpp rocr_fixture.cpp)
target_link_libraries(integration_support PUBLIC test_support)
target_precompile_headers(integration_support REUSE_FROM test_support)
target_compile_definitions(integration_support PUBLIC
  HSAREPLAY_BUILD_DIR="${PROJECT_BINARY_DIR}"
  HSAREPLAY_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  HSAREPLAY_ROCM63="$<$<BOOL:${HSAREPLAY_ROCM63}>:${HSAREPLAY_ROCM63}>"
  HSAREPLAY_ROCR52="${HSA_LIBRARY}"
  HSAREPLAY_CMAKE="${CMAKE_COMMAND}")

hsareplay_test(integration_test
  SOURCES
    checker_test.cpp
    client_test.cpp
    command_line_test.cpp
    explore_test.cpp
    fault_test.cpp
    hip_tour_test.cpp
    kill_test.cpp
    launch_test.cpp
    layers_test.cpp
    library_test.cpp
    run_test.cpp
    scenario_test.cpp
    scratch_test.cpp
    seeded_run_test.cpp
    tool_capture_test.cpp
  LIBRARIES hsareplay_harness integration_support)
add_library(early_thread MODULE early_thread.cpp)
add_dependencies(integration_test early_thread hsareplay clients hang_fixtures hang_hip_programs)


