hsareplay_test(replay_verdict_test SOURCES first_packet_test.cpp replay_verdict_test.cpp
  LIBRARIES integration_support)
add_dependencies(replay_verdict_test hsareplay replay_verdict_client)
target_compile_definitions(replay_verdict_test PRIVATE
  HSAREPLAY_CXX="${CMAKE_CXX_COMPILER}"
  HSAREPLAY_HSA_INCLUDE="${HSA_INCLUDE_DIR}")

add_executable(replay_verdict_client replay_verdict_client.cpp)
target_include_directories(replay_verdict_client PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(replay_verdict_client PRIVATE -O0)
target_link_libraries(replay_verdict_client PRIVATE hsa_client)
add_dependencies(replay_verdict_client clients)
