target_sources(hsareplay_replay PRIVATE stuck_device.cpp trace_diagnosis.cpp)
