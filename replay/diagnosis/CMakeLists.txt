target_sources(hsareplay_replay PRIVATE
  explain.cpp
  guesses.cpp
  live_process.cpp
  scene_index.cpp
  signal_waits.cpp
  thread_waits.cpp
  wait_graph.cpp
  wording.cpp
  work_waits.cpp)
