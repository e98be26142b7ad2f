hsareplay_target(hsareplay_harness STATIC COLD SOURCES scenario/*.cpp supervision/*.cpp LINKS hsareplay_replay)
target_include_directories(hsareplay_harness SYSTEM PUBLIC ${TOML_INCLUDE_DIR})
# This file compiles toml++, so no other may have included its header before.
set_source_files_properties(scenario/toml_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

hsareplay_target(hsareplay_search STATIC SOURCES explore/*.cpp minimize/*.cpp LINKS hsareplay_harness)
hsareplay_target(hsareplay_suite STATIC COLD SOURCES suite/*.cpp LINKS hsareplay_agent_settings hsareplay_harness)
hsareplay_target(hsareplay_launch STATIC COLD SOURCES launch/*.cpp
  LINKS hsareplay_agent_settings hsareplay_mock hsareplay_search)
target_compile_definitions(hsareplay_launch PRIVATE HSAREPLAY_LIBDIR="${HSAREPLAY_LIBDIR}")

add_subdirectory(testkit)
