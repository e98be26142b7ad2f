# A HIP library whose GPU test passes with no GPU, from the recording in traces/. It is a project of its own,
# which knows hsareplay only as an installed package.
cmake_minimum_required(VERSION 3.22)
project(heat LANGUAGES CXX)

find_package(hsareplay REQUIRED)
find_program(HIPCC hipcc HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES bin REQUIRED)
find_library(HIP_LIBRARY amdhip64 HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES lib REQUIRED)
set(GPU_TARGETS gfx90a CACHE STRING "The GPUs to compile for. They must include that of the recording.")

# -g gives a divergence its source lines. The next two options keep this machine's paths out of the trace.
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE architectures)
add_custom_command(OUTPUT heat.o DEPENDS heat.hip heat.h
  COMMAND ${HIPCC} -std=c++17 -O2 -fPIC ${architectures} -g -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
          -fdebug-compilation-dir=. -c ${PROJECT_SOURCE_DIR}/heat.hip -o heat.o VERBATIM)
add_library(heat SHARED heat.o)
set_target_properties(heat PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(heat PRIVATE ${HIP_LIBRARY})

add_executable(heat_test heat_test.cpp)
target_link_libraries(heat_test PRIVATE heat)

# In CI: ctest
set(traces ${PROJECT_SOURCE_DIR}/traces)
enable_testing()
add_test(NAME heat COMMAND hsareplay::hsareplay run --from ${traces} -- $<TARGET_FILE:heat_test>)

# On a GPU node: cmake --build build --target record
# With kernargs and data, a changed argument or upload is a divergence too. The old recording goes only if the
# test has passed.
add_custom_target(record
  COMMAND ${CMAKE_COMMAND} -E rm -rf new-traces
  COMMAND hsareplay::hsareplay record --with results,kernargs,data -o new-traces -- $<TARGET_FILE:heat_test>
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${traces}
  COMMAND ${CMAKE_COMMAND} -E copy_directory new-traces ${traces}
  DEPENDS heat_test VERBATIM)

add_library(heat_on_host MODULE heat_on_host.cpp)
target_link_libraries(heat_on_host PRIVATE hsareplay::host_kernels)
