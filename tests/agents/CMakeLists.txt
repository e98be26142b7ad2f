hsareplay_test(agents_test
  SOURCES
    agent_fixture.cpp
    agent_list_test.cpp
    counter_test.cpp
    csv.cpp
    debug_agent_test.cpp
    occupancy_test.cpp
    processor_test.cpp
    rgp_agent_test.cpp
    rocr_version_test.cpp
    schedule_test.cpp
    setting_test.cpp
    stable_ids_test.cpp
    trace_agent_test.cpp
  LIBRARIES integration_support hsareplay_agent hsareplay_mock)
add_dependencies(agents_test hsareplay clients)
