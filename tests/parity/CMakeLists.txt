# One program holds the cases, and parity_test runs it on real ROCr and on the mock. Cases register themselves.
file(GLOB cases CONFIGURE_DEPENDS *_cases.cpp)
add_executable(parity_cases case_runner.cpp peer_process.cpp ${cases})
target_link_libraries(parity_cases PRIVATE hsa_client hsareplay_trace ${CMAKE_DL_LIBS})
target_compile_definitions(parity_cases PRIVATE PARITY_BUILD_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(parity_cases PRIVATE -O0)

add_library(parity_tool MODULE tool.cpp)
target_link_options(parity_tool PRIVATE -Wl,-z,nodelete)

add_executable(parity_machine machine.cpp)
add_executable(call_by_name call_by_name.cpp)
add_executable(queue_destroy_race queue_destroy_race.cpp)
target_compile_options(queue_destroy_race PRIVATE -idirafter ${CMAKE_CURRENT_SOURCE_DIR}/../simkfd/compat)
foreach(target parity_machine call_by_name queue_destroy_race)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE hsa_client ${CMAKE_DL_LIBS})
  target_compile_options(${target} PRIVATE -O0)
endforeach()

add_custom_command(OUTPUT kernel.hsaco DEPENDS ../clients/kernel.cl
  COMMAND ${CLANG_19} -x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx90a -mcode-object-version=4
          -nogpulib -O2 -fvisibility=protected ${CMAKE_CURRENT_SOURCE_DIR}/../clients/kernel.cl -o kernel.hsaco)
add_custom_target(parity_kernel DEPENDS kernel.hsaco)
add_dependencies(parity_cases parity_kernel parity_tool)

# What a file of cases needs built for it.
file(GLOB case_inputs CONFIGURE_DEPENDS *_cases.cmake)
foreach(inputs ${case_inputs})
  include(${inputs})
endforeach()

hsareplay_test(parity_test
  SOURCES differences.cpp later_rocr_test.cpp lost_wakeup_test.cpp parity_test.cpp support_test.cpp
  LIBRARIES integration_support)
add_dependencies(parity_test call_by_name hsa_scenario hsareplay parity_cases parity_machine queue_destroy_race simkfd)

# Headers and the templates in them are most of these files' compile time.
set_target_properties(parity_cases PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
