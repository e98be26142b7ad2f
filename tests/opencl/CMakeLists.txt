find_library(OPENCL_LIBRARY OpenCL REQUIRED)

add_executable(opencl_client opencl_client.cpp)
target_link_libraries(opencl_client PRIVATE ${OPENCL_LIBRARY} Threads::Threads)
add_executable(fake_host fake_host.cpp)
add_library(counting_layer MODULE counting_layer.cpp)
foreach(target opencl_client fake_host counting_layer)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  # A test looks for the client's functions and lines in call stacks.
  target_compile_options(${target} PRIVATE -O0 -g1)
endforeach()

hsareplay_test(opencl_test SOURCES opencl_fixture.cpp opencl_test.cpp LIBRARIES integration_support)
add_dependencies(opencl_test counting_layer fake_host hsareplay-opencl hsareplay-switch opencl_client)
