# A simulated kernel driver, on which real, unmodified ROCr runs with no GPU. `run` beside the library starts
# a command on it.
find_path(LIBDRM_INCLUDE_DIR amdgpu.h PATH_SUFFIXES libdrm REQUIRED)

add_library(simkfd MODULE
  aql.cpp blit.cpp driver.cpp drm_hooks.cpp events.cpp libc_hooks.cpp memory.cpp queues.cpp sdma.cpp
  sharing.cpp storage.cpp stream_kernels.cpp topology.cpp witness.cpp)
target_include_directories(simkfd SYSTEM PRIVATE ${HSA_INCLUDE_DIR})
target_compile_options(simkfd PRIVATE -idirafter ${CMAKE_CURRENT_SOURCE_DIR}/compat -Wno-conversion)
target_link_libraries(simkfd PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

configure_file(run run COPYONLY)
configure_file(bin/lsmod bin/lsmod COPYONLY)
