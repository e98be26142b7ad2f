hsareplay_test(testkit_test SOURCES agents_test.cpp rig_test.cpp ../agents/csv.cpp LIBRARIES hsareplay-testkit)
add_dependencies(testkit_test agents plain_tool rig_child stand_ins)
target_compile_definitions(testkit_test PRIVATE
  HSAREPLAY_PLAIN_TOOL="$<TARGET_FILE:plain_tool>" HSAREPLAY_RIG_CHILD="$<TARGET_FILE:rig_child>"
  HSAREPLAY_STAND_INS="$<TARGET_FILE:stand_ins>")

add_executable(rig_child rig_child.cpp)
target_link_libraries(rig_child PRIVATE hsareplay-testkit)
