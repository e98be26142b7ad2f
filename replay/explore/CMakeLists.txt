target_sources(hsareplay_replay PRIVATE schedule_file.cpp search.cpp)
