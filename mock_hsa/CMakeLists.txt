# The controlled scheduler, which is preloaded.
add_library(hsareplay_scheduler OBJECT
  scheduler/controlled_scheduler.cpp
  scheduler/controlled_threads.cpp
  scheduler/decider.cpp
  scheduler/interpose_c11.cpp
  scheduler/interpose_locks.cpp
  scheduler/interpose_threads.cpp
  scheduler/interpose_time.cpp
  scheduler/interpose_waits.cpp
  scheduler/spin_detector.cpp
  scheduler/strategies.cpp
  scheduler/watchdog.cpp)
target_include_directories(hsareplay_scheduler PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(hsareplay_scheduler PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
add_library(hsareplay-scheduler SHARED)
target_link_libraries(hsareplay-scheduler PRIVATE hsareplay_scheduler)
hsareplay_guest_library(hsareplay-scheduler scheduler/exports.map)

# What a supervisor and the processes of its run share.
add_library(hsareplay_run STATIC code/target.cpp dbgapi/registers.cpp run_file.cpp wire.cpp)
target_link_libraries(hsareplay_run PUBLIC hsareplay_trace)
# A few messages a run are not worth the optimiser's time.
set_source_files_properties(wire.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_library(hsareplay_mock STATIC
  api/aqlprofile.cpp
  api/code_api.cpp
  api/copy_api.cpp
  api/executable_api.cpp
  api/memory_api.cpp
  api/queue_api.cpp
  api/signal_api.cpp
  api/symbol_info.cpp
  api/system_api.cpp
  api/topology_api.cpp
  api/virtual_memory_api.cpp
  callers.cpp
  code/code_image.cpp
  code/hip_kernels.cpp
  code/loader.cpp
  code/reachable_memory.cpp
  crash_watch.cpp
  device/copy_engine.cpp
  device/counter_banks.cpp
  device/counter_model.cpp
  device/device_errors.cpp
  device/kernel_fates.cpp
  device/packet_effects.cpp
  device/packet_ledger.cpp
  device/packet_processor.cpp
  launch.cpp
  live_scene.cpp
  machine/devices.cpp
  machine/machine_spec.cpp
  machine/rocminfo.cpp
  process.cpp
  process_port.cpp
  runtime/context.cpp
  runtime/graveyard.cpp
  runtime/handler_thread.cpp
  runtime/injector.cpp
  runtime/intercept_queue.cpp
  runtime/memory.cpp
  runtime/queue.cpp
  runtime/signal.cpp
  runtime/topology.cpp
  runtime/virtual_memory.cpp
  schedule_server.cpp
  scheduler/free_scheduler.cpp
  supervision.cpp
  tool_loader.cpp
  tool_tables.cpp)
target_include_directories(hsareplay_mock SYSTEM PRIVATE ${LIBELF_INCLUDE_DIR})
target_link_libraries(hsareplay_mock PUBLIC hsareplay_run PRIVATE ${LIBELF_LIBRARY} ${CMAKE_DL_LIBS})

add_library(hsa-runtime64 SHARED entry_points.cpp)
target_link_libraries(hsa-runtime64 PRIVATE hsareplay_mock ${CMAKE_DL_LIBS})
set_target_properties(hsa-runtime64 PROPERTIES SOVERSION 1)
hsareplay_guest_library(hsa-runtime64 exports.map)

add_library(rocm-dbgapi SHARED
  dbgapi/attachment.cpp
  dbgapi/entry_points.cpp
  dbgapi/kernel_waves.cpp
  dbgapi/library.cpp)
target_link_libraries(rocm-dbgapi PRIVATE hsareplay_run)
set_target_properties(rocm-dbgapi PROPERTIES SOVERSION 0)
hsareplay_guest_library(rocm-dbgapi dbgapi/exports.map)

add_library(hsareplay_pal STATIC pal/gpu.cpp pal/mock_pal.cpp pal/troubles.cpp)
target_link_libraries(hsareplay_pal PUBLIC hsareplay_rgp_file)

hsareplay_reuse_headers(hsareplay_pal hsareplay_run hsareplay_mock hsa-runtime64 rocm-dbgapi)

add_library(hsareplay-driver MODULE driver/driver_presence.cpp)
target_link_libraries(hsareplay-driver PRIVATE ${CMAKE_DL_LIBS})
hsareplay_guest_library(hsareplay-driver driver/exports.map)
configure_file(driver/lsmod ${PROJECT_BINARY_DIR}/${HSAREPLAY_LIBDIR}/bin/lsmod COPYONLY)
install(PROGRAMS driver/lsmod DESTINATION ${HSAREPLAY_LIBDIR}/bin)
