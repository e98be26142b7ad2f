hsareplay_test(production_test
  SOURCES contents_test.cpp cut_test.cpp damage_test.cpp job_test.cpp real_replay_test.cpp
  LIBRARIES integration_support)
add_dependencies(production_test hsareplay clients hang_fixtures)
