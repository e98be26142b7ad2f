hsareplay_target(hsareplay_harness STATIC COLD SOURCES scenario/*.cpp supervision/*.cpp LINKS hsareplay_replay)
target_include_directories(hsareplay_harness SYSTEM PUBLIC ${TOML_INCLUDE_DIR})

hsareplay_target(hsareplay_search STATIC SOURCES explore/*.cpp minimize/*.cpp LINKS hsareplay_harness)
hsareplay_target(hsareplay_suite STATIC COLD SOURCES slurm/*.cpp suite/*.cpp LINKS hsareplay_harness)

add_subdirectory(testkit)
