# Programs with a hang at a known place. They keep their source lines, and the HIP one is built unoptimised for
# one version and optimised for the other.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(planted_hsa planted_hsa.cpp)
target_include_directories(planted_hsa PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(planted_hsa PRIVATE -O0 -g)
target_link_libraries(planted_hsa PRIVATE hsa_client)

add_custom_command(OUTPUT planted.hsaco DEPENDS planted.cl
  COMMAND ${CLANG_19} -x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx90a -mcode-object-version=4
          -nogpulib -O2 -fvisibility=protected ${here}/planted.cl -o planted.hsaco)
set(options -std=c++17 --offload-arch=gfx90a -g -I${PROJECT_SOURCE_DIR} ${here}/planted_hip.hip)
add_custom_command(OUTPUT planted_hip_52 DEPENDS planted_hip.hip plant.h
  COMMAND ${HIPCC} -O0 ${options} -o planted_hip_52 -lpthread)
set(built planted.hsaco planted_hip_52)
if(HSAREPLAY_ROCM63)
  add_custom_command(OUTPUT planted_hip_63 DEPENDS planted_hip.hip plant.h
    COMMAND ${CLANGXX_19} -x hip -O2 --rocm-path=${HSAREPLAY_ROCM63} --rocm-device-lib-path=${AMDGCN_BITCODE_DIR}
            -c ${options} -o planted_hip_63.o
    COMMAND ${CMAKE_CXX_COMPILER} planted_hip_63.o -o planted_hip_63 -Wl,--build-id -L${HSAREPLAY_ROCM63}/lib
            -Wl,-rpath,${HSAREPLAY_ROCM63}/lib -lamdhip64 -pthread)
  list(APPEND built planted_hip_63)
endif()
add_custom_target(planted ALL DEPENDS ${built})
add_dependencies(planted planted_hsa hsareplay simkfd)

# The example that ci/demo runs.
set(solver ${PROJECT_SOURCE_DIR}/examples/hung_solver)
add_custom_command(OUTPUT solver DEPENDS ${solver}/solver.hip
  COMMAND ${HIPCC} -O2 -g --offload-arch=gfx90a -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -fdebug-compilation-dir=.
          ${solver}/solver.hip -o solver)
add_custom_target(hung_solver ALL DEPENDS solver)

add_executable(host_client host_client.cpp)
target_include_directories(host_client PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(host_client PRIVATE -O0 -g)
target_link_libraries(host_client PRIVATE hsa_client ${CMAKE_DL_LIBS})
add_library(hip_extension MODULE hip_extension.cpp)
target_compile_definitions(hip_extension PRIVATE __HIP_PLATFORM_AMD__)
target_compile_options(hip_extension PRIVATE -O0 -g)
target_link_libraries(hip_extension PRIVATE ${HIP_LIBRARY})

hsareplay_test(terms_test SOURCES terms_test.cpp LIBRARIES integration_support)
target_compile_definitions(terms_test PRIVATE HSAREPLAY_PYTHON_READERS="${PROJECT_SOURCE_DIR}/.deps/python-stacks/bin"
  HSAREPLAY_FORMAT_2_TRACE="${PROJECT_SOURCE_DIR}/fixtures/format-2/solver.hsatrace")
add_dependencies(terms_test planted host_client hip_extension)

# ci/planted runs many more by itself.
add_test(NAME PlantedHangs.EveryRouteNamesThePlace
         COMMAND ${PROJECT_SOURCE_DIR}/ci/planted --build ${PROJECT_BINARY_DIR} --seeds 1:12 --jobs 4 hangs)
add_test(NAME PlantedHangs.CorrectProgramsGiveNoFinding
         COMMAND ${PROJECT_SOURCE_DIR}/ci/planted --build ${PROJECT_BINARY_DIR} --seeds 1:4 --jobs 1 correct)
set_tests_properties(PlantedHangs.EveryRouteNamesThePlace PlantedHangs.CorrectProgramsGiveNoFinding PROPERTIES
                     TIMEOUT 600 LABELS planted SKIP_RETURN_CODE 77)
