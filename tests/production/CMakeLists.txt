hsareplay_test(production_test
  SOURCES contents_test.cpp cut_test.cpp damage_test.cpp job_test.cpp real_replay_test.cpp
  LIBRARIES integration_support)
add_dependencies(production_test hsareplay clients hang_fixtures)

add_executable(capture_limits capture_limits.cpp)
target_include_directories(capture_limits PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(capture_limits PRIVATE hsa_client)
hsareplay_test(capture_limits_test SOURCES capture_limits_test.cpp LIBRARIES integration_support)
add_dependencies(capture_limits_test hsareplay clients capture_limits)
