hsareplay_test(verdicts_device_test SOURCES device_test.cpp LIBRARIES integration_support)
add_dependencies(verdicts_device_test clients hsareplay device_client_52)

# One object, linked with each HIP.
add_library(device_client OBJECT device_client.cpp)
target_compile_definitions(device_client PRIVATE __HIP_PLATFORM_AMD__)
target_include_directories(device_client PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(device_client PRIVATE -O0 -g1)
target_link_libraries(device_client PRIVATE hsa_client)

add_executable(device_client_52 $<TARGET_OBJECTS:device_client>)
target_link_libraries(device_client_52 PRIVATE hsa_client ${HIP_LIBRARY})
if(HSAREPLAY_ROCM63)
  add_executable(device_client_63 $<TARGET_OBJECTS:device_client>)
  target_link_directories(device_client_63 PRIVATE ${HSAREPLAY_ROCM63}/lib)
  target_link_libraries(device_client_63 PRIVATE Threads::Threads -lamdhip64 -lhsa-runtime64)
  add_dependencies(verdicts_device_test device_client_63)
endif()
