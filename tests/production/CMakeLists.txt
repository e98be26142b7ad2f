hsareplay_test(production_test
  SOURCES capture_limits_test.cpp contents_test.cpp cut_test.cpp damage_test.cpp job_test.cpp real_replay_test.cpp
  LIBRARIES integration_support)
add_dependencies(production_test capture_limits clients hang_fixtures hsareplay)

add_executable(capture_limits capture_limits.cpp)
target_include_directories(capture_limits PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(capture_limits PRIVATE hsa_client)
