# A simulated kernel driver, on which real, unmodified ROCr runs with no GPU. `run` beside the library starts
# a command on it.
find_path(LIBDRM_INCLUDE_DIR amdgpu.h PATH_SUFFIXES libdrm REQUIRED)

add_library(simkfd MODULE
  aql.cpp blit.cpp code_objects.cpp driver.cpp drm_hooks.cpp events.cpp kernels.cpp libc_hooks.cpp memory.cpp
  queues.cpp sdma.cpp sharing.cpp storage.cpp stream_kernels.cpp topology.cpp witness.cpp)
target_include_directories(simkfd SYSTEM PRIVATE ${HSA_INCLUDE_DIR})
target_compile_options(simkfd PRIVATE -idirafter ${CMAKE_CURRENT_SOURCE_DIR}/compat -Wno-conversion)
target_link_libraries(simkfd PRIVATE hsareplay_host_kernels Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(simkfd PRIVATE -Wl,--exclude-libs,ALL)
# These two include the product's headers, whose names clash with the others'.
set_source_files_properties(code_objects.cpp kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

configure_file(run run COPYONLY)
configure_file(bin/lsmod bin/lsmod COPYONLY)
