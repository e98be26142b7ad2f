# Host kernels, on the mock and on simkfd.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(header ${PROJECT_SOURCE_DIR}/rocm/host_kernels/include)

add_library(stand_ins MODULE stand_ins.cpp)
target_compile_options(stand_ins PRIVATE -O0 -fopenmp)
target_link_libraries(stand_ins PRIVATE hsareplay_host_kernels_header -fopenmp ${CMAKE_DL_LIBS})

add_custom_command(OUTPUT libsaxpy.so DEPENDS saxpy.c ${header}/hsareplay/host_kernels.h
  COMMAND ${CLANG_19} -std=c99 -pedantic -Wall -Wextra -Werror -shared -fPIC -I${header} ${here}/saxpy.c -o libsaxpy.so)

# One object serves both versions of HIP.
add_custom_command(OUTPUT launches.o DEPENDS launches.hip launches.h ../clients/expect.h
  COMMAND ${HIPCC} -std=c++17 --offload-arch=gfx90a -O1 -g1 -fPIC -c ${here}/launches.hip -o launches.o)
add_custom_command(OUTPUT launches_52 DEPENDS launches.o
  COMMAND ${CMAKE_CXX_COMPILER} launches.o -o launches_52 ${HIP_LIBRARY})
set(built libsaxpy.so launches_52)
if(HSAREPLAY_ROCM63)
  add_custom_command(OUTPUT launches_63 DEPENDS launches.o
    COMMAND ${CMAKE_CXX_COMPILER} launches.o -o launches_63 -L${HSAREPLAY_ROCM63}/lib
            -Wl,-rpath,${HSAREPLAY_ROCM63}/lib -lamdhip64)
  list(APPEND built launches_63)
endif()
add_custom_target(host_kernel_programs DEPENDS ${built})

hsareplay_test(host_kernels_test SOURCES host_kernels_test.cpp LIBRARIES integration_support)
add_dependencies(host_kernels_test clients host_kernel_programs hsareplay stand_ins)
