# These verbs do something for every event of a trace.
set(streaming verbs/dump.cpp verbs/trim.cpp)
hsareplay_target(hsareplay_streaming_verbs OBJECT SOURCES ${streaming} LINKS hsareplay_harness)

# CLI11 is slow to compile, so the files that include it are compiled together.
set(grammar generated_pages.cpp grammar.cpp main.cpp)
hsareplay_target(hsareplay_grammar OBJECT COLD SOURCES ${grammar} LINKS hsareplay_events CLI11::CLI11)

hsareplay_target(hsareplay EXECUTABLE COLD SOURCES *.cpp verbs/*.cpp EXCEPT ${grammar} ${streaming}
  LINKS ${HSAREPLAY_ARCHIVES} hsareplay_grammar hsareplay_editing hsareplay_export hsareplay_launch
        hsareplay_page hsareplay_recorder hsareplay_search hsareplay_streaming_verbs hsareplay_suite)
set_target_properties(hsareplay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(hsareplay agents hsareplay-capture hsareplay-driver hsareplay-scheduler hsa-runtime64 rocm-dbgapi)
install(TARGETS hsareplay RUNTIME DESTINATION bin)

# Of the copies of an inline function, the linker keeps the first. These libraries go before the COLD objects,
# so that it keeps the fully optimised ones.
target_link_options(hsareplay PRIVATE -Wl,--whole-archive $<TARGET_FILE:hsareplay_os> $<TARGET_FILE:hsareplay_rocm>
  $<TARGET_FILE:hsareplay_trace> $<TARGET_FILE:hsareplay_text> $<TARGET_FILE:hsareplay_replay> -Wl,--no-whole-archive)

# So that the command needs nothing but the C library on a customer's node.
if(HSAREPLAY_STATIC OR HSAREPLAY_PORTABLE)
  target_link_options(hsareplay PRIVATE -static-libstdc++ -static-libgcc -Wl,--as-needed)
endif()

set(pages ${PROJECT_BINARY_DIR}/share)
add_custom_command(TARGET hsareplay POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E make_directory ${pages}/man/man1 ${pages}/bash-completion/completions
  COMMAND hsareplay --print-manual > ${pages}/man/man1/hsareplay.1
  COMMAND hsareplay --print-completion > ${pages}/bash-completion/completions/hsareplay)
install(DIRECTORY ${pages}/ DESTINATION share)
