# A project of its own, which knows hsareplay and rocprofiler-sdk only as installed packages.
cmake_minimum_required(VERSION 3.22)
project(dispatch_counter LANGUAGES CXX)

find_package(hsareplay REQUIRED)
find_package(GTest REQUIRED)
# The SDK's own CMake package would need the rest of ROCm.
find_path(SDK_INCLUDE_DIR rocprofiler-sdk/rocprofiler.h PATHS /opt/rocm/include REQUIRED)
find_library(SDK_LIBRARY rocprofiler-sdk PATHS /opt/rocm/lib REQUIRED)

add_library(dispatch_counter SHARED dispatch_counter.cpp)
target_compile_features(dispatch_counter PUBLIC cxx_std_17)
target_compile_definitions(dispatch_counter PRIVATE __HIP_PLATFORM_AMD__)
target_include_directories(dispatch_counter SYSTEM PRIVATE ${SDK_INCLUDE_DIR})
target_link_libraries(dispatch_counter PRIVATE ${SDK_LIBRARY})

enable_testing()
include(GoogleTest)
add_executable(dispatch_counter_test dispatch_counter_test.cpp)
target_compile_definitions(dispatch_counter_test PRIVATE TOOL="$<TARGET_FILE:dispatch_counter>")
target_link_libraries(dispatch_counter_test PRIVATE hsareplay::testkit GTest::gmock_main ${CMAKE_DL_LIBS})
add_dependencies(dispatch_counter_test dispatch_counter)
gtest_discover_tests(dispatch_counter_test)

hsareplay_add_suite(suite suite ENVIRONMENT TOOL=$<TARGET_FILE:dispatch_counter>)
