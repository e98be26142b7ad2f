# One is optimised, which gives the kernels' metadata its accesses. The other is not, so that HIP's
# templates are functions of their own.
set(source ${CMAKE_CURRENT_SOURCE_DIR}/hip_checks.hip)
set(built hip_checks_52)
add_custom_command(OUTPUT hip_checks_52 DEPENDS hip_checks.hip
  COMMAND ${HIPCC} -std=c++17 --offload-arch=gfx90a -O0 -gline-tables-only ${source} -o hip_checks_52 -lpthread)
if(HSAREPLAY_ROCM63)
  add_custom_command(OUTPUT hip_checks_63 DEPENDS hip_checks.hip
    COMMAND ${CLANGXX_19} -x hip --offload-arch=gfx90a -O2 -gline-tables-only --rocm-path=${HSAREPLAY_ROCM63}
            --rocm-device-lib-path=${AMDGCN_BITCODE_DIR} -c ${source} -o hip_checks_63.o
    COMMAND ${CMAKE_CXX_COMPILER} hip_checks_63.o -o hip_checks_63 -L${HSAREPLAY_ROCM63}/lib
            -Wl,-rpath,${HSAREPLAY_ROCM63}/lib -lamdhip64 -pthread)
  list(APPEND built hip_checks_63)
endif()
add_custom_target(hip_checks DEPENDS ${built})

add_library(leaking_tool MODULE leaking_tool.cpp)
target_link_libraries(leaking_tool PRIVATE hsa_client)

hsareplay_test(checks_test SOURCES checks_test.cpp LIBRARIES integration_support)
target_compile_definitions(checks_test PRIVATE HSAREPLAY_CHECKS_SOURCE="${source}")
add_dependencies(checks_test hsareplay clients hip_checks leaking_tool)

# The kit's tests share a program, which is slow to compile and link.
target_sources(testkit_test PRIVATE kit_checks_test.cpp)
