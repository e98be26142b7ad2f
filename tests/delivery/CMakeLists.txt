hsareplay_test(delivery_test
  SOURCES package_test.cpp portability_test.cpp slurm_test.cpp suite_test.cpp text_form_test.cpp
  LIBRARIES integration_support)
add_dependencies(delivery_test hsareplay hsareplay-testkit clients hang_fixtures libc_client portable_scheduler)
target_compile_definitions(delivery_test PRIVATE HSAREPLAY_CHECK_ELF="${PROJECT_SOURCE_DIR}/ci/check-elf")

add_executable(libc_client libc_client.cpp)
target_compile_options(libc_client PRIVATE -O0)

# The scheduler, linked as in the portable packages.
add_library(portable_scheduler SHARED)
target_link_libraries(portable_scheduler PRIVATE hsareplay_scheduler)
target_link_options(portable_scheduler PRIVATE
  -static-libstdc++ -Wl,--version-script=${PROJECT_SOURCE_DIR}/mock_hsa/scheduler/exports.map)
hsareplay_link_unwinder(portable_scheduler)

add_executable(hsareplay::hsareplay ALIAS hsareplay)
include(${PROJECT_SOURCE_DIR}/cmake/hsareplay-suites.cmake)
hsareplay_add_suite(Fixtures ${PROJECT_SOURCE_DIR}/fixtures)

# The tests build the example against the packages. Here it is known only so that it is linted.
set(example ${PROJECT_SOURCE_DIR}/examples/kernel_timer)
add_library(example_for_lint OBJECT EXCLUDE_FROM_ALL ${example}/kernel_timer.cpp ${example}/kernel_timer_test.cpp)
target_compile_definitions(example_for_lint PRIVATE AMD_INTERNAL_BUILD TOOL="" TRACE="")
target_link_libraries(example_for_lint PRIVATE hsareplay-testkit)
