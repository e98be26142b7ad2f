add_executable(generated_program generated_program.cpp)
target_include_directories(generated_program PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(generated_program PRIVATE -O0)
target_link_libraries(generated_program PRIVATE hsa_client)
add_dependencies(generated_program hsareplay clients)

# Each runtime gets other seeds. ci/generated runs many more by itself.
set(runtimes 5.2 6.3 mock:7.0 mock:latest)
set(ranges 1:3 4:6 7:9 10:12)
foreach(runtime seeds IN ZIP_LISTS runtimes ranges)
  add_test(NAME GeneratedPrograms.EndTheSameUnderEveryTool/${runtime}
           COMMAND ${PROJECT_SOURCE_DIR}/ci/generated --build ${PROJECT_BINARY_DIR} --seeds ${seeds} --cuts 2
                   ${runtime})
  set_tests_properties(GeneratedPrograms.EndTheSameUnderEveryTool/${runtime} PROPERTIES
                       TIMEOUT 600 LABELS generated SKIP_RETURN_CODE 77)
endforeach()
