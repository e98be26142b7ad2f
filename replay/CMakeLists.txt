add_library(hsareplay_replay STATIC
  backend.cpp
  engine.cpp
  findings.cpp
  plan/call_plan.cpp
  plan/object_map.cpp
  plan/planner.cpp
  plan/step_stream.cpp
  plan/turn_order.cpp
  play/facts.cpp
  play/live_call.cpp
  play/packets.cpp
  play/player.cpp
  play/stand_in_code.cpp
  play/stand_in_memory.cpp
  play/waits.cpp
  report.cpp
  step_board.cpp
  stuck_device.cpp
  survey.cpp)
target_link_libraries(hsareplay_replay PUBLIC hsareplay_trace ${CMAKE_DL_LIBS})
hsareplay_reuse_headers(hsareplay_replay)
