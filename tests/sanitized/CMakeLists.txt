# The libraries that are loaded into users' programs, under the sanitizers. A sanitizer's build folder builds only those
# libraries, and the ordinary build runs them with its own command, runtimes and programs.
if(HSAREPLAY_SANITIZE)
  add_custom_target(sanitized_libraries)
  add_dependencies(sanitized_libraries agents hsareplay-capture)

  # The tests preload the sanitizer's runtime, because the programs were built without it.
  if(HSAREPLAY_SANITIZE MATCHES "thread")
    set(name tsan)
  else()
    set(name asan)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    set(name clang_rt.${name}-x86_64)
  endif()
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=lib${name}.so
                  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(CREATE_LINK ${runtime} ${PROJECT_BINARY_DIR}/sanitizer-runtime.so SYMBOLIC)
else()
  hsareplay_test(sanitized_test SOURCES reports.cpp sanitized_test.cpp LIBRARIES integration_support)
  add_dependencies(sanitized_test clients counting_layer hsareplay opencl_client)
endif()
