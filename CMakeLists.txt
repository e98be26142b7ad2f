cmake_minimum_required(VERSION 3.22)
project(hsareplay VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Record, replay and test harness for AMD's HSA runtime")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "hsareplay runs on x86-64 Linux only")
endif()

option(BUILD_TESTING "Build the tests" ON)
option(HSAREPLAY_WERROR "Treat warnings as errors" OFF)
option(HSAREPLAY_STATIC "Link the command so that it needs only the C library" ON)
option(HSAREPLAY_PORTABLE "Link the libraries too so that they need only the C library, as ci/package does" OFF)
set(HSAREPLAY_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

foreach(folder os rocm trace output protocol capture mock_hsa agents diagnosis replay harness cli)
  add_subdirectory(${folder})
endforeach()

include(cmake/packaging.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
elseif(HSAREPLAY_PORTABLE)
  add_subdirectory(tests/delivery/portable EXCLUDE_FROM_ALL)
endif()
if(HSAREPLAY_LINT)
  include(cmake/lint.cmake)
endif()
