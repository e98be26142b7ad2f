# What both schedulers use to tell a hang from a slow program.
hsareplay_target(hsareplay_stalls STATIC COLD SOURCES scheduler/stalls/*.cpp LINKS hsareplay_os)

# The driver's paths and libdrm. Both of the preloaded libraries have them, because a replay and the test kit load
# only the scheduler, and a free run only the driver.
add_library(hsareplay_kfd OBJECT kfd/paths.cpp kfd/render_nodes.cpp)
target_include_directories(hsareplay_kfd PRIVATE ${PROJECT_SOURCE_DIR})
# One of the files defines functions that the other's headers declare.
set_target_properties(hsareplay_kfd PROPERTIES UNITY_BUILD OFF)

# The controlled scheduler, which is preloaded.
hsareplay_target(hsareplay_scheduler OBJECT SOURCES scheduler/*.cpp scheduler/job/*.cpp EXCEPT scheduler/free_scheduler.cpp
  LINKS hsareplay_stalls)
add_library(hsareplay-scheduler SHARED)
# An instrumented malloc would run before its sanitizer has started.
if(NOT HSAREPLAY_SANITIZE)
  target_sources(hsareplay-scheduler PRIVATE scheduler/preloaded/interpose_allocator.cpp)
endif()
target_link_libraries(hsareplay-scheduler PRIVATE hsareplay_scheduler hsareplay_kfd)
hsareplay_guest_library(hsareplay-scheduler scheduler/exports.map)

hsareplay_target(hsareplay_counter_program STATIC COLD SOURCES aqlprofile/counter_program.cpp
  LINKS hsareplay_counter_definitions hsareplay_rocm)

# Its file has only the versioned name. ROCr probes for the name without a version, and must not find this one.
hsareplay_target(hsa-amd-aqlprofile64 SHARED COLD SOURCES aqlprofile/library.cpp LINKS hsareplay_counter_program)
set_target_properties(hsa-amd-aqlprofile64 PROPERTIES SUFFIX .so.1)
hsareplay_guest_library(hsa-amd-aqlprofile64 aqlprofile/exports.map)

hsareplay_target(hsareplay_mock STATIC
  SOURCES api/*.cpp checks/*.cpp code/*.cpp device/*.cpp host_kernels/*.cpp machine/*.cpp playback/*.cpp
          process/*.cpp runtime/*.cpp scheduler/free_scheduler.cpp supervision/*.cpp tools/*.cpp
  EXCEPT process/entry_points.cpp
  LINKS hsareplay_counter_program hsareplay_host_kernels hsareplay_protocol hsareplay_results hsareplay_stalls
        hsareplay_trace ${LIBELF_LIBRARY})
target_include_directories(hsareplay_mock SYSTEM PRIVATE ${LIBELF_INCLUDE_DIR})

hsareplay_target(hsa-runtime64 SHARED SOURCES process/entry_points.cpp LINKS hsareplay_mock)
# Playback reads traces. A shared zstd would be loaded first, and take the place of the one that the program wants.
target_link_libraries(hsa-runtime64 PRIVATE hsareplay_trace ${ZSTD_ARCHIVE})
set_target_properties(hsa-runtime64 PROPERTIES SOVERSION 1)
hsareplay_guest_library(hsa-runtime64 process/exports.map)
add_dependencies(hsa-runtime64 hsa-amd-aqlprofile64)

hsareplay_target(rocm-dbgapi SHARED COLD SOURCES dbgapi/*.cpp LINKS hsareplay_protocol)
set_target_properties(rocm-dbgapi PROPERTIES SOVERSION 0)
hsareplay_guest_library(rocm-dbgapi dbgapi/exports.map)

hsareplay_target(hsareplay_pal STATIC COLD SOURCES pal/*.cpp LINKS hsareplay_rocm)

add_library(hsareplay-driver MODULE driver/default_actions.cpp driver/exits.cpp driver/sleeps.cpp)
target_include_directories(hsareplay-driver PRIVATE ${PROJECT_SOURCE_DIR})
# One of the files needs a macro undefined before any header.
set_target_properties(hsareplay-driver PROPERTIES UNITY_BUILD OFF)
target_link_libraries(hsareplay-driver PRIVATE hsareplay_kfd ${CMAKE_DL_LIBS})
hsareplay_guest_library(hsareplay-driver driver/exports.map)
configure_file(driver/lsmod ${PROJECT_BINARY_DIR}/${HSAREPLAY_LIBDIR}/bin/lsmod COPYONLY)
install(PROGRAMS driver/lsmod DESTINATION ${HSAREPLAY_LIBDIR}/bin)
