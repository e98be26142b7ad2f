add_executable(agent_scenarios agent_scenarios.cpp)
target_include_directories(agent_scenarios PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(agent_scenarios PRIVATE -O0)
target_link_libraries(agent_scenarios PRIVATE hsa_client)
add_executable(aqlprofile_client aqlprofile_client.cpp)
target_include_directories(aqlprofile_client PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(aqlprofile_client PRIVATE -O0)
target_link_libraries(aqlprofile_client PRIVATE hsa_client hsa-amd-aqlprofile64)
# An RPATH, which outranks LD_LIBRARY_PATH. The mock's folder is not in it, so that the program can run on ROCr.
set_target_properties(aqlprofile_client PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
target_link_options(aqlprofile_client PRIVATE LINKER:--disable-new-dtags)
add_library(failing_allocator MODULE failing_allocator.cpp)
add_library(sdk_rule_tool MODULE sdk_rule_tool.cpp)

hsareplay_test(agents_test
  SOURCES
    agent_fixture.cpp
    agent_list_test.cpp
    counter_input_test.cpp
    counter_test.cpp
    csv.cpp
    debug_agent_test.cpp
    harmlessness_test.cpp
    newer_rocr_test.cpp
    occupancy_test.cpp
    processor_test.cpp
    rgp_agent_test.cpp
    rocr_version_test.cpp
    schedule_test.cpp
    setting_test.cpp
    stable_ids_test.cpp
    trace_agent_test.cpp
  LIBRARIES integration_support hsareplay_agent hsareplay_mock)
add_dependencies(agents_test hsareplay clients agent_scenarios aqlprofile_client failing_allocator generated_program
  interrupted_calls opencl_client sdk_rule_tool)
