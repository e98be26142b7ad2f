# What the two sides share.
add_library(hsareplay_rings STATIC handshake.cpp ring_producer.cpp)
target_link_libraries(hsareplay_rings PUBLIC hsareplay_trace)

# The side that runs the command and writes its traces.
add_library(hsareplay_recorder STATIC
  
  recorder/recorder.cpp
  recorder/recording.cpp
  recorder/silence.cpp)
target_link_libraries(hsareplay_recorder PUBLIC hsareplay_rings ${CMAKE_DL_LIBS})

# The side that ROCr loads into the program.
add_library(hsareplay-capture MODULE
  tap/callbacks.cpp
  tap/code_probe.cpp
  tap/entry_points.cpp
  tap/live_objects.cpp
  tap/machine_probe.cpp
  tap/origins.cpp
  tap/process_header.cpp
  tap/queue_tap.cpp
  tap/sampler.cpp
  tap/tap.cpp
  tap/thread_log.cpp)
target_link_libraries(hsareplay-capture PRIVATE hsareplay_rings ${CMAKE_DL_LIBS})
hsareplay_guest_library(hsareplay-capture tap/exports.map)

hsareplay_reuse_headers(hsareplay_rings hsareplay_recorder hsareplay-capture)
