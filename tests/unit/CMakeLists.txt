# Property tests draw the same cases every time.
set(seeded ENVIRONMENT RC_PARAMS=seed=1)

hsareplay_test(ring_test SOURCES ring_test.cpp LIBRARIES hsareplay_recorder)
if(HSAREPLAY_SANITIZE STREQUAL "thread")
  return()
endif()

hsareplay_test(unit_test
  SOURCES anonymizer_test.cpp api_table_test.cpp child_process_test.cpp cut_diagnosis_test.cpp decoding_test.cpp
          diff_test.cpp encoding_test.cpp format_test.cpp live_signals_test.cpp rgp_capture_test.cpp
          rgp_file_test.cpp script_test.cpp stand_in_code_test.cpp summary_test.cpp text_test.cpp trace_state_test.cpp
          turn_order_test.cpp signal_context_test.cpp work_matcher_test.cpp
          ${PROJECT_SOURCE_DIR}/capture/tap/queues/live_signals.cpp
  LIBRARIES hsareplay_editing hsareplay_harness hsareplay_mock hsareplay_pal hsareplay_rgp_capture hsareplay_rings rapidcheck
  PROPERTIES ${seeded})
# As one unit, these would take g++ most of a minute after each edit.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_target_properties(unit_test PROPERTIES UNITY_BUILD_BATCH_SIZE 8)
endif()

# The same checks of the API table, against the newer headers.
if(HSAREPLAY_ROCM63)
  file(CREATE_LINK ${HSAREPLAY_ROCM63}/include/hsa ${CMAKE_CURRENT_BINARY_DIR}/hsa SYMBOLIC)
  hsareplay_test(api_table_63_test SOURCES api_table_test.cpp)
  target_include_directories(api_table_63_test SYSTEM BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  set_source_files_properties(api_table_test.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endif()

# With the scheduler linked in, this process is under control from its start.
hsareplay_test(mock_test
  SOURCES controlled.cpp engine_test.cpp handle_table_test.cpp mock_test.cpp scheduler_test.cpp under_control.cpp
  LIBRARIES hsareplay_harness hsareplay_mock hsareplay_scheduler)
set_target_properties(mock_test PROPERTIES ENABLE_EXPORTS ON DEFINE_SYMBOL "")
