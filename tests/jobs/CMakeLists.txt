file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
hsareplay_test(jobs_test SOURCES ${tests} LIBRARIES integration_support)
add_dependencies(jobs_test hsareplay)

# A program of raw HSA calls, from programs/NAME.cpp.
function(job_program name)
  add_executable(${name} programs/${name}.cpp)
  target_link_libraries(${name} PRIVATE hsa_client)
  target_compile_options(${name} PRIVATE -O0)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  add_dependencies(jobs_test ${name})
endfunction()

job_program(allocator_with_locks)
