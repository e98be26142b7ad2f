hsareplay_test(delivery_test
  SOURCES package_test.cpp slurm_test.cpp suite_test.cpp text_form_test.cpp
  LIBRARIES integration_support)
add_dependencies(delivery_test hsareplay hsareplay-testkit clients hang_fixtures)

add_executable(hsareplay::hsareplay ALIAS hsareplay)
include(${PROJECT_SOURCE_DIR}/cmake/hsareplay-suites.cmake)
hsareplay_add_suite(Fixtures ${PROJECT_SOURCE_DIR}/fixtures)

# The tests build the example against the packages. Here it is known only so that it is linted.
set(example ${PROJECT_SOURCE_DIR}/examples/kernel_timer)
add_library(example_for_lint OBJECT EXCLUDE_FROM_ALL ${example}/kernel_timer.cpp ${example}/kernel_timer_test.cpp)
target_compile_definitions(example_for_lint PRIVATE AMD_INTERNAL_BUILD TOOL="" TRACE="")
target_link_libraries(example_for_lint PRIVATE hsareplay-testkit)
