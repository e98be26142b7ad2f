# What the commands and the test kit do with recorded results. tests/playback has the real programs.
hsareplay_test(playback_verbs_test SOURCES example_test.cpp from_test.cpp results_details_test.cpp
  LIBRARIES integration_support)
target_compile_definitions(playback_verbs_test PRIVATE
  HSAREPLAY_GPU_TEST_EXAMPLE="${PROJECT_SOURCE_DIR}/examples/gpu_test" HSAREPLAY_THIS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(stepper stepper_main.cpp)
add_executable(stepper_in_kit stepper_in_kit.cpp)
target_link_libraries(stepper PRIVATE hsa_client)
target_link_libraries(stepper_in_kit PRIVATE hsareplay-testkit GTest::gtest_main)
foreach(program stepper stepper_in_kit)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${program} PRIVATE -O0 -g)
endforeach()

add_library(stepper_kernels MODULE stepper_kernels.cpp)
target_link_libraries(stepper_kernels PRIVATE hsareplay_host_kernels_header)

# The example's own project builds this file. Here it is known only so that it is linted.
add_library(gpu_test_for_lint OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/gpu_test/heat_test.cpp
            ${PROJECT_SOURCE_DIR}/examples/gpu_test/heat_on_host.cpp)
target_link_libraries(gpu_test_for_lint PRIVATE hsareplay_host_kernels_header)

add_dependencies(playback_verbs_test clients hsareplay stepper stepper_in_kit stepper_kernels)
