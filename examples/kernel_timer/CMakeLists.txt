# A project of its own, which knows hsareplay only as an installed package.
cmake_minimum_required(VERSION 3.22)
project(kernel_timer LANGUAGES CXX)

find_package(hsareplay REQUIRED)
find_package(GTest REQUIRED)

add_library(kernel_timer SHARED kernel_timer.cpp)
target_compile_features(kernel_timer PUBLIC cxx_std_20)
# Without it, ROCr 5's hsa_api_trace.h does not find its own includes.
target_compile_definitions(kernel_timer PRIVATE AMD_INTERNAL_BUILD)
target_link_libraries(kernel_timer PRIVATE hsareplay::hsa_headers)

enable_testing()
include(GoogleTest)
add_executable(kernel_timer_test kernel_timer_test.cpp)
target_compile_definitions(kernel_timer_test PRIVATE
  TOOL="$<TARGET_FILE:kernel_timer>" TRACE="${CMAKE_CURRENT_SOURCE_DIR}/suite/app.hsatrace")
target_link_libraries(kernel_timer_test PRIVATE hsareplay::testkit kernel_timer GTest::gmock_main)
gtest_discover_tests(kernel_timer_test)

hsareplay_add_suite(suite suite ENVIRONMENT TOOL=$<TARGET_FILE:kernel_timer> ABI=${HSAREPLAY_HEADERS_ABI})
