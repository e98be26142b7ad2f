set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/trace/trace_generated.h
  COMMAND ${FLATC} --cpp --cpp-std c++17 --scoped-enums --gen-object-api --reflect-names
          -o ${generated}/trace ${CMAKE_CURRENT_SOURCE_DIR}/trace.fbs
  DEPENDS trace.fbs)

add_library(hsareplay_trace STATIC
  ${generated}/trace/trace_generated.h
  api_entries.cpp
  attributes.cpp
  call_stacks.cpp
  child.cpp
  contents.cpp
  counter_events.cpp
  disassembler.cpp
  elf_view.cpp
  event_columns.cpp
  event_fields.cpp
  event_json.cpp
  event_text.cpp
  file.cpp
  fold.cpp
  handle_names.cpp
  kernel_metadata.cpp
  kernel_name.cpp
  kernel_resources.cpp
  local_socket.cpp
  machine.cpp
  progress.cpp
  quantities.cpp
  ring_merger.cpp
  ring_recovery.cpp
  scene.cpp
  summary.cpp
  trace_reader.cpp
  trace_source.cpp
  trace_writer.cpp
  user_text.cpp
  value_text.cpp)
# Libraries that go into other people's processes take single files from this one, and so do without zstd.
if(NOT HSAREPLAY_SANITIZE AND NOT CMAKE_UNITY_BUILD_BATCH_SIZE EQUAL 0)
  set_target_properties(hsareplay_trace PROPERTIES UNITY_BUILD OFF)
endif()
target_include_directories(hsareplay_trace PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(hsareplay_trace SYSTEM PUBLIC
  ${generated} ${FLATBUFFERS_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR} ${ZSTD_INCLUDE_DIR} ${HSA_INCLUDE_DIR})
target_include_directories(hsareplay_trace SYSTEM PRIVATE ${MSGPACK_INCLUDE_DIR})
target_compile_definitions(hsareplay_trace PUBLIC XXH_INLINE_ALL HSAREPLAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(hsareplay_trace PUBLIC nlohmann_json::nlohmann_json ${ZSTD_LIBRARY} Threads::Threads
  ${CMAKE_DL_LIBS})
target_precompile_headers(hsareplay_trace PRIVATE
  <algorithm> <filesystem> <fmt/format.h> <list> <map> <mutex> <set> <thread> <unordered_map> <x86intrin.h>
  api_table.h ${generated}/trace/trace_generated.h)

add_library(hsareplay_cut STATIC
  cut/anonymizer.cpp cut/checkpoint.cpp cut/live_objects.cpp cut/live_work.cpp cut/restated_work.cpp)
target_link_libraries(hsareplay_cut PUBLIC hsareplay_trace)

add_library(hsareplay_text STATIC
  text/comparable.cpp text/event_parser.cpp text/json_lines.cpp text/json_reading.cpp text/trace_diff.cpp)
target_link_libraries(hsareplay_text PUBLIC hsareplay_trace)

add_library(hsareplay_rgp_file STATIC rgp/markers.cpp rgp/rgp_reader.cpp rgp/rgp_writer.cpp rgp/tokens.cpp)
target_link_libraries(hsareplay_rgp_file PUBLIC hsareplay_trace)
hsareplay_reuse_headers(hsareplay_cut hsareplay_rgp_file hsareplay_text)

# Libraries that go into other people's processes must not need libfmt.so, and Debian has no libfmt.a. As
# headers only, fmt would be compiled again in every file.
if(fmt_VERSION VERSION_GREATER_EQUAL 9 AND fmt_VERSION VERSION_LESS 10)
  target_sources(hsareplay_trace PRIVATE fmt_definitions.cpp)
  target_include_directories(hsareplay_trace SYSTEM PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  target_link_libraries(hsareplay_trace PUBLIC fmt::fmt-header-only)
endif()
