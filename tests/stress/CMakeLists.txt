add_executable(interrupted_calls interrupted_calls.cpp)
target_include_directories(interrupted_calls PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(interrupted_calls PRIVATE hsa_client)

hsareplay_test(stress_test SOURCES many_kernels_test.cpp signal_handler_test.cpp stalled_writer_test.cpp
  LIBRARIES integration_support)
add_dependencies(stress_test counting_tool hsareplay interrupted_calls simkfd)

if(HSAREPLAY_ROCM63)
  set(generator ${CMAKE_CURRENT_SOURCE_DIR}/many_kernels.cmake)
  add_custom_command(OUTPUT many_kernels.hsaco DEPENDS ${generator}
    COMMAND ${CMAKE_COMMAND} -DKERNELS=2000 -DOUTPUT=many_kernels.s -P ${generator}
    COMMAND ${CLANG_19} -target amdgcn-amd-amdhsa -mcpu=gfx90a -mcode-object-version=4 many_kernels.s
            -o many_kernels.hsaco)
  add_executable(load_module load_module.cpp many_kernels.hsaco)
  target_link_directories(load_module PRIVATE ${HSAREPLAY_ROCM63}/lib)
  target_link_libraries(load_module PRIVATE amdhip64)
  # HIP needs its package's C++ library, which must be loaded before the simulated driver brings the system's.
  target_link_options(load_module PRIVATE -Wl,--no-as-needed)
  add_dependencies(stress_test load_module)
endif()
