hsareplay_test(testkit_test SOURCES agents_test.cpp rig_test.cpp ../agents/csv.cpp LIBRARIES hsareplay-testkit)
add_dependencies(testkit_test agents)
