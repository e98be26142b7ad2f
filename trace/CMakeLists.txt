# The part that libraries in other people's processes link. It does without zstd.
set(guest_sources format/contents.cpp format/machine.cpp)
hsareplay_target(hsareplay_events STATIC SOURCES ${guest_sources} LINKS hsareplay_rocm)
hsareplay_schema(hsareplay_events format/trace.fbs --reflect-names)
target_include_directories(hsareplay_events SYSTEM PUBLIC ${XXHASH_INCLUDE_DIR} ${ZSTD_INCLUDE_DIR})

# What recording and playback share.
hsareplay_target(hsareplay_results STATIC SOURCES results/*.cpp LINKS hsareplay_events)

hsareplay_target(hsareplay_trace STATIC SOURCES cut/*.cpp format/*.cpp ring/*.cpp state/*.cpp EXCEPT ${guest_sources}
  LINKS hsareplay_events ${ZSTD_LIBRARY})

hsareplay_target(hsareplay_text STATIC SOURCES text/event_fields.cpp text/event_json.cpp text/event_text.cpp
  text/host_text.cpp text/results_text.cpp LINKS hsareplay_trace)
hsareplay_target(hsareplay_editing STATIC COLD SOURCES text/*.cpp
  EXCEPT text/event_fields.cpp text/event_json.cpp text/event_text.cpp text/host_text.cpp text/results_text.cpp
  LINKS hsareplay_text)
