# Programs that look at their results, and the host functions that compute those on the simulated driver.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
add_library(playback_kernels MODULE host_kernels.cpp)
target_include_directories(playback_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(playback_kernels PRIVATE hsareplay_host_kernels_header)

find_package(PkgConfig REQUIRED)
pkg_check_modules(MPI REQUIRED ompi-c)
file(GLOB headers CONFIGURE_DEPENDS *.h)
set(gpu_options -std=c++17 --offload-arch=gfx90a -O1 -I${PROJECT_SOURCE_DIR})
# The host's code is not optimised, so that it compiles sooner and each call keeps its source line.
set(options ${gpu_options} -Xarch_host -O0 -Xarch_host -gline-tables-only -DOMPI_SKIP_MPICXX ${MPI_CFLAGS}
            -c ${here}/programs.hip)
add_custom_command(OUTPUT programs_52 DEPENDS programs.hip ${headers}
  COMMAND ${HIPCC} ${options} -o programs_52.o
  COMMAND ${CMAKE_CXX_COMPILER} programs_52.o -o programs_52 ${HIP_LIBRARY} ${MPI_LDFLAGS} -pthread)
add_custom_command(OUTPUT kernels.co DEPENDS kernels.h on_gpu.h
  COMMAND ${CLANGXX_19} -x hip ${gpu_options} --cuda-device-only -mcode-object-version=4
          --rocm-device-lib-path=${AMDGCN_BITCODE_DIR} -Wno-pragma-once-outside-header -c ${here}/kernels.h -o kernels.co)
set(built programs_52 kernels.co)
if(HSAREPLAY_ROCM63)
  add_custom_command(OUTPUT programs_63 DEPENDS programs.hip ${headers}
    COMMAND ${CLANGXX_19} -x hip --rocm-path=${HSAREPLAY_ROCM63} --rocm-device-lib-path=${AMDGCN_BITCODE_DIR}
            ${options} -o programs_63.o
    COMMAND ${CMAKE_CXX_COMPILER} programs_63.o -o programs_63 -L${HSAREPLAY_ROCM63}/lib
            -Wl,-rpath,${HSAREPLAY_ROCM63}/lib -lamdhip64 ${MPI_LDFLAGS} -pthread)
  list(APPEND built programs_63)
endif()
if(HSAREPLAY_OPENMP19)
  add_custom_command(OUTPUT openmp_solver DEPENDS openmp_solver.c
    COMMAND ${CLANG_19} -O2 -g -fopenmp --offload-arch=gfx90a -nogpulib -I${HSAREPLAY_OPENMP19}/lib/clang/19/include
            -L${HSAREPLAY_OPENMP19}/lib -Wl,-rpath,${HSAREPLAY_OPENMP19}/lib ${here}/openmp_solver.c
            -lomptarget.devicertl -o openmp_solver)
  list(APPEND built openmp_solver)
endif()
add_custom_target(playback_programs ALL DEPENDS ${built})
add_dependencies(playback_programs hsareplay playback_kernels simkfd)

hsareplay_test(playback_test SOURCES warning_test.cpp LIBRARIES integration_support)
add_dependencies(playback_test playback_programs)

# ci/playback tries each program alone, on both versions and with many seeds. Starting HIP takes most of the time, so
# here programs share a process, and some run on one version only.
function(playback_campaign name)
  add_test(NAME Playback.${name}
           COMMAND ${PROJECT_SOURCE_DIR}/ci/playback --build ${PROJECT_BINARY_DIR} --jobs 1 ${ARGN})
  set_tests_properties(Playback.${name} PROPERTIES TIMEOUT 600 LABELS playback SKIP_RETURN_CODE 77)
endfunction()

# Those that poll come late, because a run without --from stops there. HIP 5.2 needs stream-ordered to come last.
string(JOIN + one_thread solver sizes pinned managed registered fine-grained downloads rows symbol own-writes pointers
       ranges padding pointer-table linked-list stored-address sum-of-streams events callbacks waiting-kernel
       polling variable polled-copy asking-kernel stream-ordered destructor)
string(JOIN + threads graphs graph-roots slices slices identical-threads null-stream twins tickets thread-pool
       pinned-pool turns)
set(briefly --seeds 1:1 --with results --agents none)
playback_campaign(ProgramsWithOneThread --seeds 1:2 programs ${one_thread})
playback_campaign(ProgramsWithSeveralThreads --seeds 1:1 programs ${threads})
playback_campaign(OpenMpOffload --seeds 1:4 programs openmp)
playback_campaign(PythonAndAHang ${briefly} --hip 5.2 programs python hang)
playback_campaign(RanksAndAFault ${briefly} --hip 6.3 programs ranks fault)
playback_campaign(WithoutSpans ${briefly} --hip 6.3 --record "--without spans" programs solver+downloads+pointers+polling)
playback_campaign(WithCopiedPackets ${briefly} --hip 5.2 --record "--packets copy" programs solver+pinned+downloads)
# These seeds make each kind of change once.
playback_campaign(GeneratedPrograms --seeds 12:19 generated)
