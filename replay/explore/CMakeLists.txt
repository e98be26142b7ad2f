target_sources(hsareplay_replay PRIVATE schedule_file.cpp screener.cpp search.cpp)
