# What the two sides share.
hsareplay_target(hsareplay_rings STATIC SOURCES *.cpp LINKS hsareplay_events)

# The side that runs the command and writes its traces.
hsareplay_target(hsareplay_recorder STATIC SOURCES recorder/*.cpp
  LINKS hsareplay_rings hsareplay_trace hsareplay_symbols ${LIBDW_LIBRARY})

# The side that ROCr loads into the program.
hsareplay_target(hsareplay-capture MODULE SOURCES tap/*.cpp tap/calls/*.cpp tap/contents/*.cpp tap/queues/*.cpp
  tap/results/*.cpp LINKS hsareplay_rings hsareplay_results)
hsareplay_guest_library(hsareplay-capture tap/exports.map)

foreach(position above below)
  add_library(hsareplay-capture-${position} MODULE tap/positions/${position}.cpp)
  target_include_directories(hsareplay-capture-${position} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(hsareplay-capture-${position} PRIVATE ${CMAKE_DL_LIBS})
  hsareplay_guest_library(hsareplay-capture-${position} tap/positions/positions.map)
  add_dependencies(hsareplay-capture hsareplay-capture-${position})
endforeach()

# The wrappers of HIP's, RCCL's and roctx's functions.
add_library(hsareplay-spans MODULE spans/communicators.cpp spans/rccl_wrappers.cpp spans/real_functions.cpp
  spans/wrappers.cpp)
target_include_directories(hsareplay-spans PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(hsareplay-spans PRIVATE -fno-exceptions)
target_link_libraries(hsareplay-spans PRIVATE ${CMAKE_DL_LIBS})
hsareplay_guest_library(hsareplay-spans spans/exports.map)
add_dependencies(hsareplay-capture hsareplay-spans)
