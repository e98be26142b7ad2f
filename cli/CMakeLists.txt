add_executable(hsareplay
  agent_output.cpp
  agent_setup.cpp
  assemble.cpp
  command_line.cpp
  console.cpp
  counters.cpp
  diagnose.cpp
  diff.cpp
  dump.cpp
  engine.cpp
  event_filter.cpp
  explore.cpp
  export.cpp
  info.cpp
  installation.cpp
  launch.cpp
  machine_choice.cpp
  minimize.cpp
  odd_one_out.cpp
  real_launch.cpp
  record.cpp
  recover.cpp
  replay.cpp
  rgp_printing.cpp
  run.cpp
  sharing.cpp
  test.cpp
  trim.cpp)
target_link_libraries(hsareplay PRIVATE
  ${HSAREPLAY_ARCHIVES} hsareplay_strings hsareplay_grammar
  hsareplay_agent_settings hsareplay_mock hsareplay_recorder hsareplay_reproduce hsareplay_suite
  hsareplay_text)
target_compile_definitions(hsareplay PRIVATE HSAREPLAY_LIBDIR="${HSAREPLAY_LIBDIR}")
set_target_properties(hsareplay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(hsareplay agents hsareplay-capture hsareplay-driver hsareplay-scheduler hsa-runtime64 rocm-dbgapi)
hsareplay_reuse_headers(hsareplay)
install(TARGETS hsareplay RUNTIME DESTINATION bin)

add_library(hsareplay_strings OBJECT optimised_strings.cpp)

# Parsing is not worth the optimiser's minute.
add_library(hsareplay_grammar OBJECT generated_pages.cpp grammar.cpp main.cpp)
target_link_libraries(hsareplay_grammar PRIVATE hsareplay_trace CLI11::CLI11)
target_compile_options(hsareplay_grammar PRIVATE -O0)

# So that the command needs nothing but the C library on a customer's node.
if(HSAREPLAY_STATIC)
  target_link_options(hsareplay PRIVATE -static-libstdc++ -static-libgcc -Wl,--as-needed)
endif()

set(pages ${PROJECT_BINARY_DIR}/share)
add_custom_command(TARGET hsareplay POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E make_directory ${pages}/man/man1 ${pages}/bash-completion/completions
  COMMAND hsareplay --print-manual > ${pages}/man/man1/hsareplay.1
  COMMAND hsareplay --print-completion > ${pages}/bash-completion/completions/hsareplay)
install(DIRECTORY ${pages}/ DESTINATION share)
