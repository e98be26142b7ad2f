# find_package(hsareplay) gives:
#   hsareplay::hsareplay    the command
#   hsareplay::hsa_headers  ROCr's headers, without its library, for a tool
#   hsareplay::host_kernels <hsareplay/host_kernels.h>, for a library of host kernels
#   hsareplay::testkit      <hsareplay/testkit.h>, the mock, the scheduler and GoogleMock
#   HSAREPLAY_HEADERS_ABI   the --abi for a tool that is built with those headers
#   hsareplay_add_suite()   see hsareplay-suites.cmake
if(TARGET hsareplay::hsareplay)
  return()
endif()
get_filename_component(_hsareplay_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)

add_executable(hsareplay::hsareplay IMPORTED)
set_target_properties(hsareplay::hsareplay PROPERTIES IMPORTED_LOCATION "${_hsareplay_prefix}/bin/hsareplay")
include("${CMAKE_CURRENT_LIST_DIR}/hsareplay-suites.cmake")

add_library(hsareplay::host_kernels INTERFACE IMPORTED)
set_target_properties(hsareplay::host_kernels PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${_hsareplay_prefix}/include")

# Suites need neither of these, so a project that lacks them hears of it only if it links the kit.
find_path(HSAREPLAY_HSA_INCLUDE_DIR hsa/hsa.h HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include)
set(_hsareplay_minor 6)
if(HSAREPLAY_HSA_INCLUDE_DIR)
  file(STRINGS "${HSAREPLAY_HSA_INCLUDE_DIR}/hsa/hsa_ext_amd.h" _hsareplay_minor REGEX "define .*VERSION_MINOR [0-9]+$")
  string(REGEX MATCH "[0-9]+$" _hsareplay_minor "${_hsareplay_minor}")
endif()
# The oldest ROCr version that has all of those headers' AMD extension, or else the newest.
foreach(_hsareplay_row @HSAREPLAY_ROCR_VERSIONS@)
  string(REGEX MATCH "(.+)=(.+)" _hsareplay_row ${_hsareplay_row})
  set(HSAREPLAY_HEADERS_ABI ${CMAKE_MATCH_1} CACHE INTERNAL "")
  if(CMAKE_MATCH_2 GREATER_EQUAL _hsareplay_minor)
    break()
  endif()
endforeach()
get_property(_hsareplay_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
if(NOT TARGET GTest::gmock AND "CXX" IN_LIST _hsareplay_languages)
  find_package(GTest QUIET)
endif()

add_library(hsareplay::hsa_headers INTERFACE IMPORTED)
set_target_properties(hsareplay::hsa_headers PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${HSAREPLAY_HSA_INCLUDE_DIR}")

function(_hsareplay_import name file)
  add_library(hsareplay::${name} SHARED IMPORTED)
  set_target_properties(hsareplay::${name} PROPERTIES
    IMPORTED_LOCATION "${_hsareplay_prefix}/lib/hsareplay/${file}" IMPORTED_SONAME ${file})
endfunction()
_hsareplay_import(scheduler libhsareplay-scheduler.so)
_hsareplay_import(mock libhsa-runtime64.so.1)
_hsareplay_import(testkit libhsareplay-testkit.so)
set_target_properties(hsareplay::testkit PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${_hsareplay_prefix}/include"
  INTERFACE_COMPILE_FEATURES cxx_std_17
  INTERFACE_LINK_LIBRARIES "hsareplay::scheduler;hsareplay::mock;hsareplay::hsa_headers;GTest::gmock")
