find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# ci/setup puts these two into .deps. Tests that need one that is missing are skipped, except in CI.
find_path(HSAREPLAY_ROCM63 lib/libamdhip64.so.6 PATHS ${PROJECT_SOURCE_DIR}/.deps/rocm-6.3.3 NO_DEFAULT_PATH
          DOC "Prefix of ROCr and HIP 6.3.3")
find_path(HSAREPLAY_OPENMP19 lib/libomptarget.devicertl.a PATHS ${PROJECT_SOURCE_DIR}/.deps/openmp-19/usr/lib/llvm-19
          /usr/lib/llvm-19 NO_DEFAULT_PATH DOC "Prefix of LLVM 19's OpenMP offload libraries")

add_library(test_support STATIC support/temporary_folder.cpp support/trace_builder.cpp)
target_link_libraries(test_support PUBLIC hsareplay_text GTest::gmock GTest::gtest)
target_compile_definitions(test_support PUBLIC
  HSAREPLAY_FORMAT_1_TRACE="${PROJECT_SOURCE_DIR}/fixtures/format-1/hip_streams.hsatrace")
# Tests spend their time in the product, so they are built for speed of compilation.
target_compile_options(test_support PUBLIC -O0)
if(NOT HSAREPLAY_SANITIZE)
  target_compile_options(test_support PUBLIC $<$<CONFIG:Release>:-g0> -fno-function-sections -fno-data-sections)
elseif(HSAREPLAY_SANITIZE MATCHES "fuzzer")
  target_compile_options(test_support PUBLIC -fno-sanitize=fuzzer-no-link)
endif()
target_precompile_headers(test_support PRIVATE <filesystem> <gmock/gmock.h> <nlohmann/json.hpp> <thread>
                          <flatbuffers/flatbuffers.h> <fmt/format.h>)

function(hsareplay_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES;PROPERTIES")
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE test_support GTest::gmock_main ${test_LIBRARIES})
  target_precompile_headers(${name} REUSE_FROM test_support)
  gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 120 LABELS ${name} ${test_PROPERTIES})
endfunction()

add_subdirectory(unit)
if(NOT HSAREPLAY_SANITIZE STREQUAL "thread")
  add_subdirectory(fuzz)
endif()

# These drive the command and real runtimes. tests/sanitized loads a sanitizer build's libraries into them.
if(NOT HSAREPLAY_SANITIZE)
  add_subdirectory(simkfd)
  add_subdirectory(clients)
  add_subdirectory(${PROJECT_SOURCE_DIR}/fixtures/hangs ${PROJECT_BINARY_DIR}/fixtures/hangs)
  add_subdirectory(hangs)
  add_subdirectory(integration)
  add_subdirectory(host)
  add_subdirectory(host_kernels)
  add_subdirectory(agents)
  add_subdirectory(benchmarks EXCLUDE_FROM_ALL)
  add_subdirectory(delivery)
  add_subdirectory(newer)
  add_subdirectory(machines)
  add_subdirectory(generated)
  add_subdirectory(opencl)
  add_subdirectory(parity)
  add_subdirectory(planted)
  add_subdirectory(playback)
  add_subdirectory(production)
  add_subdirectory(release)
  add_subdirectory(reproduce)
  add_subdirectory(stress)
  add_subdirectory(testkit)
  add_subdirectory(sdk)
  add_subdirectory(verdicts_replay)
  add_subdirectory(verdicts_live)
  add_subdirectory(verdicts_device)
  add_subdirectory(jobs)
endif()
add_subdirectory(sanitized)
