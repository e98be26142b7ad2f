# The units that clang-tidy checks, in the build folder of ci/lint. Headers and their templates take most of its
# time, so targets that share them are checked as one file. Names that are local to a file must differ within a group.

# lint_together(NAME HEADERS_OF TARGET...): HEADERS_OF is the target whose precompiled header the group uses.
function(lint_together name headers)
  add_library(${name} OBJECT)
  target_link_libraries(${name} PRIVATE ${headers})
  target_precompile_headers(${name} REUSE_FROM ${headers})
  foreach(target ${ARGN})
    get_target_property(folder ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    foreach(source ${sources})
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder} NORMALIZE)
      target_sources(${name} PRIVATE ${source})
    endforeach()
    target_compile_definitions(${name} PRIVATE $<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>)
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
endfunction()

lint_together(lint_traces hsareplay_os
  hsareplay_rocm hsareplay_events hsareplay_trace hsareplay_text hsareplay_editing hsareplay_output hsareplay_protocol
  hsareplay_rings hsareplay_recorder hsareplay_recorded hsareplay_diagnosis hsareplay_page hsareplay_replay
  hsareplay_export hsareplay_formats hsareplay_counter_definitions hsareplay_host_kernels)
lint_together(lint_command hsareplay_os
  hsareplay_search hsareplay_suite hsareplay_launch hsareplay_streaming_verbs hsareplay_grammar hsareplay)
lint_together(lint_mock hsareplay_os hsareplay_mock hsareplay_pal hsareplay_scheduler hsareplay_stalls hsa-runtime64
  hsareplay_counter_program hsa-amd-aqlprofile64)
lint_together(lint_agents hsareplay_os
  hsareplay_agent_settings hsareplay_agent hsareplay_hsa_agent hsareplay_rgp_capture hsareplay-trace)
foreach(group lint_traces lint_command lint_mock lint_agents)
  target_link_libraries(${group} PRIVATE hsareplay_events)
endforeach()

lint_together(lint_tests test_support
  integration_support hang_catalogue agents_test checks_test delivery_test hang_test host_kernels_test host_test
  integration_test jobs_test live_verdict_test machine_test opencl_test newer_test parity_test playback_test
  playback_verbs_test production_test release_test replay_verdict_test reproduce_test sanitized_test stress_test
  terms_test verdicts_device_test)

# ci/clients compiles this one, against Debian 13's libraries.
add_library(lint_real_clients OBJECT ${PROJECT_SOURCE_DIR}/tests/real_clients/allreduce.cpp)
target_include_directories(lint_real_clients PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(lint_real_clients PRIVATE __HIP_PLATFORM_AMD__)
