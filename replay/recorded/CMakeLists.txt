target_sources(hsareplay_replay PRIVATE
  faulted_dispatch.cpp recorded_state.cpp stuck_device.cpp trace_diagnosis.cpp trace_scene.cpp unseen_slots.cpp ../trace_view.cpp)
