hsareplay_test(integration_test
  SOURCES
    checker_test.cpp
    client_test.cpp
    command.cpp
    command_line_test.cpp
        explore_test.cpp
    fault_test.cpp

    kill_test.cpp
    library_test.cpp
    rocr_fixture.cpp
    run_test.cpp
        scenario_test.cpp
    tool_capture_test.cpp

        seeded_run_test.cpp

  LIBRARIES hsareplay_replay)
add_dependencies(integration_test hsareplay clients)
target_compile_definitions(integration_test PRIVATE
  HSAREPLAY_BUILD_DIR="${PROJECT_BINARY_DIR}"
  HSAREPLAY_ROCM63="$<$<BOOL:${HSAREPLAY_ROCM63}>:${HSAREPLAY_ROCM63}>"
  HSAREPLAY_ROCR52="${HSA_LIBRARY}"
  HSAREPLAY_CMAKE="${CMAKE_COMMAND}")
