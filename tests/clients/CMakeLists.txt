# Programs that run on real ROCr. LD_LIBRARY_PATH moves all but the HIP ones to another version of it.
find_library(HSA_LIBRARY hsa-runtime64 REQUIRED)
find_library(HIP_LIBRARY amdhip64 REQUIRED)
find_library(ROCRAND_LIBRARY rocrand REQUIRED)
find_program(CLANG_19 clang-19 REQUIRED)
find_program(CLANGXX_19 clang++-19 REQUIRED)
find_program(HIPCC hipcc REQUIRED)
find_path(AMDGCN_BITCODE_DIR ockl.bc PATHS /usr/lib/x86_64-linux-gnu/amdgcn/bitcode REQUIRED)

add_library(hsa_client INTERFACE)
target_include_directories(hsa_client SYSTEM INTERFACE ${HSA_INCLUDE_DIR})
target_link_libraries(hsa_client INTERFACE ${HSA_LIBRARY} Threads::Threads)
target_compile_options(hsa_client INTERFACE -Wno-deprecated-declarations)

add_executable(hsa_cooperative hsa_cooperative.cpp)
add_executable(hsa_dispatch hsa_dispatch.cpp)
add_executable(hsa_images hsa_images.cpp)
add_executable(hsa_launches hsa_launches.cpp)
add_executable(hsa_start hsa_start.cpp)
add_executable(hsa_scenario
  profiled_scenarios.cpp queue_scenarios.cpp resource_scenarios.cpp scenario_main.cpp signal_scenarios.cpp
  stuck_scenarios.cpp trouble_scenarios.cpp)
add_executable(host_waits host_waits.cpp)
add_executable(sanitized_exit sanitized_exit.cpp)
target_compile_options(sanitized_exit PRIVATE -O0 -fsanitize=address)
target_link_options(sanitized_exit PRIVATE -fsanitize=address)
set(programs sanitized_exit host_waits hsa_cooperative hsa_dispatch hsa_images hsa_launches hsa_scenario hsa_start)
set(tools counting_tool debugging_tool first_packet_tool intercepting_tool scratch_tool switching_tool)
foreach(tool ${tools})
  add_library(${tool} MODULE ${tool}.cpp)
  target_compile_definitions(${tool} PRIVATE AMD_INTERNAL_BUILD)
  target_link_options(${tool} PRIVATE -Wl,-z,nodelete)
endforeach()
foreach(target ${programs} ${tools})
  target_link_libraries(${target} PRIVATE hsa_client)
endforeach()

add_executable(rocrand_client rocrand_client.cpp)
target_compile_definitions(rocrand_client PRIVATE __HIP_PLATFORM_AMD__)
target_link_libraries(rocrand_client PRIVATE ${ROCRAND_LIBRARY} ${HIP_LIBRARY})

find_package(PkgConfig REQUIRED)
pkg_check_modules(MPI REQUIRED IMPORTED_TARGET ompi-c)
add_executable(hip_job hip_job.cpp)
target_compile_definitions(hip_job PRIVATE __HIP_PLATFORM_AMD__ OMPI_SKIP_MPICXX)
target_link_libraries(hip_job PRIVATE PkgConfig::MPI ${HIP_LIBRARY})

function(announcing_tool name)
  add_library(${name}_tool MODULE announcing_tool.cpp)
  target_compile_definitions(${name}_tool PRIVATE NAME="${name}" ${ARGN})
  # ROCr 5.2 closes a tool that refuses to load, and later uses its handle.
  target_link_options(${name}_tool PRIVATE -Wl,-z,nodelete)
  add_dependencies(clients ${name}_tool)
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(built kernel.hsaco)
add_custom_command(OUTPUT kernel.hsaco DEPENDS kernel.cl
  COMMAND ${CLANG_19} -x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx90a -mcode-object-version=4
          -nogpulib -O2 -g -fvisibility=protected ${here}/kernel.cl -o kernel.hsaco)

foreach(name hip_features hip_streams hip_threads hip_tour hip_transfers)
  add_custom_command(OUTPUT ${name}_52 DEPENDS ${name}.hip expect.h
    COMMAND ${HIPCC} -std=c++17 --offload-arch=gfx90a -O2 ${here}/${name}.hip -o ${name}_52 -lpthread)
  list(APPEND built ${name}_52)
  if(HSAREPLAY_ROCM63)
    # That package has no HIP headers, so Debian's serve.
    add_custom_command(OUTPUT ${name}_63 DEPENDS ${name}.hip expect.h
      COMMAND ${CLANGXX_19} -x hip --offload-arch=gfx90a -O2 --rocm-path=${HSAREPLAY_ROCM63}
              --rocm-device-lib-path=${AMDGCN_BITCODE_DIR} -c ${here}/${name}.hip -o ${name}_63.o
      COMMAND ${CMAKE_CXX_COMPILER} ${name}_63.o -o ${name}_63 -L${HSAREPLAY_ROCM63}/lib
              -Wl,-rpath,${HSAREPLAY_ROCM63}/lib -lamdhip64 -pthread)
    list(APPEND built ${name}_63)
  endif()
endforeach()

if(HSAREPLAY_OPENMP19)
  add_custom_command(OUTPUT omp_target DEPENDS omp_target.c
    COMMAND ${CLANG_19} -O2 -fopenmp --offload-arch=gfx90a -nogpulib -I${HSAREPLAY_OPENMP19}/lib/clang/19/include
            -L${HSAREPLAY_OPENMP19}/lib -Wl,-rpath,${HSAREPLAY_OPENMP19}/lib ${here}/omp_target.c
            -lomptarget.devicertl -o omp_target)
  list(APPEND built omp_target)
endif()

add_custom_target(clients ALL DEPENDS ${built})
add_dependencies(clients ${programs} ${tools} hip_job rocrand_client simkfd)
announcing_tool(plain)
announcing_tool(refusing SILENT_UNLOAD)
announcing_tool(early PRIORITY=5)
announcing_tool(late PRIORITY=900)
announcing_tool(registry REGISTRY)
