# What the product needs to build. ci/setup installs all of it on Debian 12.

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_path(LIBELF_INCLUDE_DIR libelf.h REQUIRED)
find_library(LIBELF_LIBRARY elf REQUIRED)
find_path(LIBDW_INCLUDE_DIR elfutils/libdwfl.h REQUIRED)
find_library(LIBDW_LIBRARY dw REQUIRED)
find_path(MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED)
find_path(OPENCL_INCLUDE_DIR CL/cl_layer.h REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)

# For the command alone, which takes all of each before it comes to the shared libraries above.
if(HSAREPLAY_STATIC)
  foreach(name dw elf zstd lzma bz2 z)
    find_library(ARCHIVE_OF_${name} lib${name}.a REQUIRED)
    list(APPEND HSAREPLAY_ARCHIVES ${ARCHIVE_OF_${name}})
  endforeach()
  list(PREPEND HSAREPLAY_ARCHIVES -Wl,--whole-archive)
  list(APPEND HSAREPLAY_ARCHIVES -Wl,--no-whole-archive)
endif()

# Only the headers: nothing that is installed links ROCr.
find_path(HSA_INCLUDE_DIR hsa/hsa.h HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include REQUIRED)
