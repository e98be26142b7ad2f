# Only a build with the sanitizer fuzzer-no-link can link these. Others know them, so that they are linted.
if(HSAREPLAY_SANITIZE MATCHES "fuzzer")
  set(can_fuzz ON)
else()
  set(excluded EXCLUDE_FROM_ALL)
endif()

add_executable(write_seeds ${excluded} write_seeds.cpp)
target_link_libraries(write_seeds PRIVATE test_support)
target_precompile_headers(write_seeds REUSE_FROM test_support)

# The names of the fuzzers, and how many inputs each tries as a test.
set(names code_object engine rocminfo scenario trace)
set(runs 4000 60 4000 3000 1500)
foreach(name count IN ZIP_LISTS names runs)
  add_executable(${name}_fuzzer ${excluded} ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE hsareplay_harness hsareplay_mock ${HSAREPLAY_LIBFUZZER})
  hsareplay_reuse_headers(${name}_fuzzer)
  if(can_fuzz)
    # What it finds goes into the first folder, which starts empty so that the seed fixes the run.
    add_test(NAME Fuzz.${name} COMMAND sh -c [[rm -rf "$1" && mkdir "$1" && exec "$0" -seed=1 -timeout=30 -print_funcs=0 "$@"]]
             $<TARGET_FILE:${name}_fuzzer> found/${name} seeds/${name} -runs=${count})
  endif()
endforeach()

target_sources(engine_fuzzer PRIVATE ../support/trace_builder.cpp ../unit/controlled.cpp)
target_link_libraries(engine_fuzzer PRIVATE hsareplay_scheduler)
target_compile_definitions(engine_fuzzer PRIVATE $<TARGET_PROPERTY:test_support,INTERFACE_COMPILE_DEFINITIONS>)
set_target_properties(engine_fuzzer PROPERTIES ENABLE_EXPORTS ON)

if(can_fuzz)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/found)
  file(COPY seeds DESTINATION .)
  set(kernels ${PROJECT_SOURCE_DIR}/tests/clients/kernel.cl)
  add_custom_command(OUTPUT seeds/code_object/version4 DEPENDS write_seeds ${kernels}
    COMMAND write_seeds seeds
    COMMAND ${CMAKE_CXX_COMPILER} -x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2
            -mcode-object-version=4 ${kernels} -o seeds/code_object/version4)
  add_custom_target(fuzz_seeds ALL DEPENDS seeds/code_object/version4)
endif()
