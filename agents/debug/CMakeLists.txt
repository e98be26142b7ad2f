hsareplay_agent(SETTINGS options.cpp)
target_include_directories(hsareplay-debug SYSTEM PRIVATE ${LIBDW_INCLUDE_DIR})
