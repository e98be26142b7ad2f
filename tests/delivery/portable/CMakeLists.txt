# The programs that ci/check-glibcs runs, built with the portable toolchain so that they start under each glibc.
find_library(HSA_LIBRARY hsa-runtime64 REQUIRED)
find_program(CLANG_19 clang-19 REQUIRED)
add_compile_options(-O0 -g0)
add_subdirectory(${PROJECT_SOURCE_DIR}/tests/simkfd simkfd)
set_target_properties(simkfd PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/clients)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/clients)

set(clients ${PROJECT_SOURCE_DIR}/tests/clients)
file(GLOB scenarios CONFIGURE_DEPENDS ${clients}/*_scenarios.cpp)
add_executable(hsa_scenario ${clients}/scenario_main.cpp ${scenarios})
target_include_directories(hsa_scenario SYSTEM PRIVATE ${HSA_INCLUDE_DIR})
target_compile_options(hsa_scenario PRIVATE -g1 -Wno-deprecated-declarations)
target_link_libraries(hsa_scenario PRIVATE ${HSA_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(hsa_scenario PRIVATE -Wl,--allow-shlib-undefined)

add_executable(libc_client ../libc_client.cpp)
target_link_libraries(libc_client PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

set(kernel ${PROJECT_BINARY_DIR}/clients/kernel.hsaco)
add_custom_command(OUTPUT ${kernel} DEPENDS ${clients}/kernel.cl
  COMMAND ${CLANG_19} -x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx90a -mcode-object-version=4
          -nogpulib -O2 -fvisibility=protected ${clients}/kernel.cl -o ${kernel})
add_custom_target(portable_clients DEPENDS ${kernel})
add_dependencies(portable_clients hsa_scenario libc_client simkfd)
