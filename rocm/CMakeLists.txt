hsareplay_target(hsareplay_rocm STATIC SOURCES */*.cpp LINKS hsareplay_os)
target_include_directories(hsareplay_rocm SYSTEM PUBLIC ${HSA_INCLUDE_DIR} PRIVATE ${MSGPACK_INCLUDE_DIR})
