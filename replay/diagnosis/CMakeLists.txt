target_sources(hsareplay_replay PRIVATE explain.cpp live_process.cpp scene_index.cpp wait_graph.cpp wording.cpp)
