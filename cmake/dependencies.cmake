# What the product needs to build. ci/setup installs all of it on Debian 12 and 13.

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
find_path(LIBELF_INCLUDE_DIR libelf.h REQUIRED)
find_library(LIBELF_LIBRARY elf REQUIRED)
find_path(LIBDW_INCLUDE_DIR elfutils/libdwfl.h REQUIRED)
find_library(LIBDW_LIBRARY dw REQUIRED)
find_path(MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED)
find_path(OPENCL_INCLUDE_DIR CL/cl_layer.h REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(YAML_INCLUDE_DIR yaml.h REQUIRED)
# The archive, because it goes into libraries that enter other people's processes.
find_library(YAML_LIBRARY NAMES libyaml.a yaml REQUIRED)

if(HSAREPLAY_STATIC OR HSAREPLAY_PORTABLE)
  foreach(name dw elf zstd lzma bz2 z)
    find_library(ARCHIVE_OF_${name} lib${name}.a REQUIRED)
    list(APPEND archives ${ARCHIVE_OF_${name}})
  endforeach()
endif()
if(HSAREPLAY_PORTABLE)
  # These go into shared libraries too, so they must be position-independent, which Debian's are not.
  set(ZSTD_LIBRARY ${ARCHIVE_OF_zstd})
  set(LIBELF_LIBRARY ${ARCHIVE_OF_elf} ${ARCHIVE_OF_zstd} ${ARCHIVE_OF_z})
  set(LIBDW_LIBRARY ${archives})
elseif(HSAREPLAY_STATIC)
  # For the command alone, which takes all of each before it comes to the shared libraries above.
  set(HSAREPLAY_ARCHIVES -Wl,--whole-archive ${archives} -Wl,--no-whole-archive)
  # The archives of elfutils 0.192, which Debian 13 has, lack functions that they call.
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES ${HSAREPLAY_ARCHIVES} Threads::Threads ${CMAKE_DL_LIBS})
  check_cxx_source_compiles("int main() {}" HSAREPLAY_ARCHIVES_ARE_COMPLETE)
  unset(CMAKE_REQUIRED_LIBRARIES)
  if(NOT HSAREPLAY_ARCHIVES_ARE_COMPLETE)
    message(NOTICE "This system's libdw.a does not link, so the command will need libdw.so and libelf.so")
    set(HSAREPLAY_ARCHIVES -Wl,--whole-archive ${ARCHIVE_OF_zstd} -Wl,--no-whole-archive)
  endif()
endif()

# Only the headers: nothing that is installed links ROCr.
find_path(HSA_INCLUDE_DIR hsa/hsa.h HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include REQUIRED)
