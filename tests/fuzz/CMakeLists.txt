# Only a build with the sanitizer fuzzer-no-link can link these. Others know them, so that they are linted.
if(HSAREPLAY_SANITIZE MATCHES "fuzzer")
  set(can_fuzz ON)
else()
  set(excluded EXCLUDE_FROM_ALL)
endif()

add_executable(write_seeds ${excluded} write_seeds.cpp)
target_link_libraries(write_seeds PRIVATE test_support)
target_precompile_headers(write_seeds REUSE_FROM test_support)

# hsareplay_fuzzer(NAME RUNS library...): RUNS is how many inputs the fuzzer tries as a test.
function(hsareplay_fuzzer name runs)
  add_executable(${name}_fuzzer ${excluded} ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN} ${HSAREPLAY_LIBFUZZER})
  hsareplay_reuse_headers(${name}_fuzzer)
  if(can_fuzz)
    # New inputs go into the first folder, which starts empty so that the seed fixes the run.
    # -reload=0 stops libFuzzer from reading that folder again each second, which would make the run depend on time.
    add_test(NAME Fuzz.${name} COMMAND sh -c [[rm -rf "$1" && mkdir "$1" && exec "$0" -seed=1 -reload=0 -timeout=30 -print_funcs=0 "$@"]]
             $<TARGET_FILE:${name}_fuzzer> found/${name} seeds/${name} -runs=${runs})
  endif()
endfunction()

hsareplay_fuzzer(assemble 300 hsareplay_editing)
hsareplay_fuzzer(code_object 4000 hsareplay_harness hsareplay_mock)
hsareplay_fuzzer(engine 60 hsareplay_harness hsareplay_mock hsareplay_scheduler)
hsareplay_fuzzer(rgp 2000 hsareplay_rocm)
hsareplay_fuzzer(ring 500 hsareplay_trace)
hsareplay_fuzzer(rocminfo 4000 hsareplay_harness hsareplay_mock)
hsareplay_fuzzer(scenario 3000 hsareplay_harness hsareplay_mock)
hsareplay_fuzzer(trace 1500 hsareplay_harness hsareplay_mock)

target_sources(ring_fuzzer PRIVATE ../support/temporary_folder.cpp)
target_sources(engine_fuzzer PRIVATE ../support/trace_builder.cpp ../unit/controlled.cpp)
target_compile_definitions(engine_fuzzer PRIVATE $<TARGET_PROPERTY:test_support,INTERFACE_COMPILE_DEFINITIONS>)
set_target_properties(engine_fuzzer PROPERTIES ENABLE_EXPORTS ON)

if(can_fuzz)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/found)
  file(COPY seeds DESTINATION .)
  file(COPY ${PROJECT_SOURCE_DIR}/fixtures/release-0.1/inputs/capture.rgp DESTINATION seeds/rgp)
  set(kernels ${PROJECT_SOURCE_DIR}/tests/clients/kernel.cl)
  add_custom_command(OUTPUT seeds/code_object/version4 DEPENDS write_seeds ${kernels}
    COMMAND write_seeds seeds
    COMMAND ${CMAKE_CXX_COMPILER} -x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2
            -mcode-object-version=4 ${kernels} -o seeds/code_object/version4)
  add_custom_target(fuzz_seeds ALL DEPENDS seeds/code_object/version4)
endif()
