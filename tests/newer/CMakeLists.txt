hsareplay_test(newer_test
  SOURCES gap_test.cpp harmless_capture_test.cpp newer_functions_test.cpp overlapping_copies_test.cpp
          unoptimized_rocr_test.cpp
  LIBRARIES integration_support unoptimized_runtime)
target_sources(newer_test PRIVATE ${PROJECT_SOURCE_DIR}/capture/tap/calls/origins.cpp)
add_dependencies(newer_test clients future_runtime hsareplay newer_client)

add_library(unoptimized_runtime SHARED unoptimized_runtime.cpp)
target_include_directories(unoptimized_runtime PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(unoptimized_runtime PRIVATE -O0)

add_executable(newer_client newer_client.cpp)
add_library(future_runtime MODULE future_runtime.cpp)
target_compile_definitions(future_runtime PRIVATE AMD_INTERNAL_BUILD)
target_link_options(future_runtime PRIVATE -Wl,-z,nodelete)
foreach(target newer_client future_runtime)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE hsa_client ${CMAKE_DL_LIBS})
endforeach()
