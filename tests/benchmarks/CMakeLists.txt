# ci/bench builds and runs these. Without their packages, they are left out.
find_package(benchmark QUIET)
find_library(LTTNG_LIBRARY lttng-ust)
if(NOT benchmark_FOUND OR NOT LTTNG_LIBRARY)
  return()
endif()

add_executable(call_costs call_costs.cpp call_tracepoints.cpp)
target_include_directories(call_costs PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(call_costs PRIVATE hsa_client benchmark::benchmark ${LTTNG_LIBRARY} ${CMAKE_DL_LIBS})
set_target_properties(call_costs PROPERTIES UNITY_BUILD OFF)

add_executable(hsa_loads hsa_loads.cpp)
target_include_directories(hsa_loads PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(hsa_loads PRIVATE hsa_client)

add_executable(bare_forks bare_forks.cpp)

set(source ${CMAKE_CURRENT_SOURCE_DIR}/hip_launches.hip)
add_custom_command(OUTPUT hip_launches DEPENDS ${source}
  COMMAND ${HIPCC} -std=c++17 --offload-arch=gfx90a -O2 ${source} -o hip_launches)
set(source ${CMAKE_CURRENT_SOURCE_DIR}/hip_results.hip)
add_custom_command(OUTPUT hip_results DEPENDS ${source} ../playback/kernels.h ../playback/resources.h
  COMMAND ${HIPCC} -std=c++17 --offload-arch=gfx90a -O2 -I${PROJECT_SOURCE_DIR} ${source} -o hip_results)
add_custom_target(hip_loads DEPENDS hip_launches hip_results)

add_executable(figures figures.cpp large_job.cpp measure.cpp result_figures.cpp table.cpp ../hangs/catalogue.cpp)
target_link_libraries(figures PRIVATE integration_support)
target_precompile_headers(figures REUSE_FROM test_support)
add_dependencies(figures bare_forks call_costs clients collective_job_52 hang_fixtures hip_loads hsa_loads hsareplay
  playback_kernels)
if(HSAREPLAY_ROCM63)
  add_dependencies(figures load_module)
endif()
