hsareplay_test(reproduce_test
  SOURCES end_to_end_test.cpp export_test.cpp html_test.cpp images_test.cpp minimize_test.cpp
          reproduce_fixture.cpp wait_all_test.cpp
  LIBRARIES hsareplay_export hsareplay_page hsareplay_search integration_support)
add_dependencies(reproduce_test hsareplay clients hang_hip_programs serializer_buggy serializer_fixed)
target_compile_definitions(reproduce_test PRIVATE
  HSAREPLAY_CXX="${CMAKE_CXX_COMPILER}"
  HSAREPLAY_HSA_INCLUDE="${HSA_INCLUDE_DIR}"
  HSAREPLAY_WALKTHROUGH="${PROJECT_SOURCE_DIR}/docs/walkthrough.md")
