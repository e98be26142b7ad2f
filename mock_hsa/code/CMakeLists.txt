find_path(MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED)

target_sources(hsareplay_mock PRIVATE
  ../api/aqlprofile.cpp
  code_image.cpp
  hip_kernels.cpp
  kernel_metadata.cpp
  loader.cpp
  reachable_memory.cpp
  target.cpp)
target_include_directories(hsareplay_mock SYSTEM PRIVATE ${LIBELF_INCLUDE_DIR} ${MSGPACK_INCLUDE_DIR})
target_link_libraries(hsareplay_mock PRIVATE ${LIBELF_LIBRARY})
