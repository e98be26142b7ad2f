add_library(hang_catalogue STATIC catalogue.cpp ../integration/command.cpp)
target_link_libraries(hang_catalogue PUBLIC test_support)
target_precompile_headers(hang_catalogue REUSE_FROM test_support)
target_compile_definitions(hang_catalogue PUBLIC
  HSAREPLAY_BUILD_DIR="${PROJECT_BINARY_DIR}" HSAREPLAY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

hsareplay_test(hang_test
  SOURCES diagnosis_test.cpp fixture_test.cpp ../integration/rocr_fixture.cpp
  LIBRARIES hang_catalogue hsareplay_replay)
target_compile_definitions(hang_test PRIVATE HSAREPLAY_ROCM63="$<$<BOOL:${HSAREPLAY_ROCM63}>:${HSAREPLAY_ROCM63}>")
add_dependencies(hang_test hsareplay hang_fixtures hang_hip_programs simkfd)

add_executable(hang_table table.cpp)
target_link_libraries(hang_table PRIVATE hang_catalogue)
target_precompile_headers(hang_table REUSE_FROM test_support)
add_dependencies(hang_table hsareplay hang_fixtures)
