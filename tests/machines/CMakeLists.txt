add_executable(hsa_machine hsa_machine.cpp)
target_link_libraries(hsa_machine PRIVATE hsa_client)
target_compile_options(hsa_machine PRIVATE -O0)
target_include_directories(hsa_machine PRIVATE ${PROJECT_SOURCE_DIR})

hsareplay_test(machine_test
  SOURCES abi_test.cpp code_target_test.cpp device_test.cpp machine_fixture.cpp npu_test.cpp
  LIBRARIES integration_support hsareplay_mock hsareplay_replay)
add_dependencies(machine_test clients hsa_machine hsareplay)

# A library with that soname, which imports one HSA function.
function(importing_library name soname import)
  add_library(${name} MODULE importing_library.cpp)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_definitions(${name} PRIVATE IMPORT=${import} ${ARGN})
  target_link_libraries(${name} PRIVATE hsa-runtime64)
  target_link_options(${name} PRIVATE -Wl,-soname,${soname} -Wl,--no-as-needed)
  add_dependencies(machine_test ${name})
endfunction()
importing_library(like_hip_5_7 libamdhip64.so.5 hsa_amd_memory_async_copy_on_engine)
importing_library(like_hip_7 libamdhip64.so.7 hsa_amd_memory_get_preferred_copy_engine)
importing_library(like_hip_without_imports libamdhip64.so.8 getpid)
importing_library(importing_sampler libsampler.so hsa_ext_sampler_create_v2)
importing_library(importing_queues libqueues.so hsa_amd_queue_create)
importing_library(importing_queues_weakly libweak.so hsa_amd_queue_create WEAK)
# clang-tidy checks the file once.
set_target_properties(like_hip_7 PROPERTIES EXPORT_COMPILE_COMMANDS ON)
