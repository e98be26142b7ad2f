# What the two sides share.
add_library(hsareplay_rings STATIC handshake.cpp ring_producer.cpp)
target_link_libraries(hsareplay_rings PUBLIC hsareplay_trace)

# The side that runs the command and writes its traces.
add_library(hsareplay_recorder STATIC
  recorder/calibration.cpp
  recorder/flight_recorder.cpp
  recorder/hang_watch.cpp
  recorder/lone_writer.cpp
  recorder/recorder.cpp
  recorder/recording.cpp
  recorder/silence.cpp
  recorder/trace_folder.cpp)
target_link_libraries(hsareplay_recorder PUBLIC hsareplay_cut hsareplay_rings ${CMAKE_DL_LIBS})

# The side that ROCr loads into the program.
add_library(hsareplay-capture MODULE
  tap/call_recorder.cpp
  tap/callbacks.cpp
  tap/capture.cpp
  tap/code_probe.cpp
  tap/completion_watch.cpp
  tap/content_log.cpp
  tap/content_tap.cpp
  tap/entry_points.cpp
  tap/fault_watch.cpp
  tap/live_queues.cpp
  tap/live_signals.cpp
  tap/lower_tap.cpp
  tap/machine_probe.cpp
  tap/origins.cpp
  tap/process_header.cpp
  tap/queue_tap.cpp
  tap/sampler.cpp
  tap/tap.cpp
  tap/thread_log.cpp
  tap/writer_link.cpp)
target_link_libraries(hsareplay-capture PRIVATE hsareplay_rings ${CMAKE_DL_LIBS})
hsareplay_guest_library(hsareplay-capture tap/exports.map)

foreach(position above below)
  add_library(hsareplay-capture-${position} MODULE tap/${position}.cpp)
  target_include_directories(hsareplay-capture-${position} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(hsareplay-capture-${position} PRIVATE ${CMAKE_DL_LIBS})
  hsareplay_guest_library(hsareplay-capture-${position} tap/positions.map)
  add_dependencies(hsareplay-capture hsareplay-capture-${position})
endforeach()

hsareplay_reuse_headers(hsareplay_rings hsareplay_recorder hsareplay-capture)
