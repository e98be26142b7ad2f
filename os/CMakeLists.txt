hsareplay_target(hsareplay_os STATIC SOURCES *.cpp process/*.cpp symbols/module_names.cpp text/*.cpp
  EXCEPT text/fmt_definitions.cpp LINKS nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(hsareplay_os PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(hsareplay_os SYSTEM PUBLIC ${FLATBUFFERS_INCLUDE_DIR})
target_compile_definitions(hsareplay_os PUBLIC XXH_INLINE_ALL HSAREPLAY_VERSION="${PROJECT_VERSION}")
target_precompile_headers(hsareplay_os PRIVATE
  <algorithm> <filesystem> <flatbuffers/flatbuffers.h> <fmt/format.h> <functional> <list> <map> <mutex> <set> <span>
  <thread> <unordered_map> <x86intrin.h>)

# Libraries that go into other people's processes must not need libfmt.so, and Debian has no libfmt.a. As
# headers only, fmt would be compiled again in every file.
if(fmt_VERSION VERSION_GREATER_EQUAL 9 AND fmt_VERSION VERSION_LESS 10)
  target_sources(hsareplay_os PRIVATE text/fmt_definitions.cpp)
  target_include_directories(hsareplay_os SYSTEM PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  target_link_libraries(hsareplay_os PUBLIC fmt::fmt-header-only)
endif()

# It does not link libdw: its users either do, or have it loaded on request.
hsareplay_target(hsareplay_symbols STATIC COLD SOURCES symbols/*.cpp EXCEPT symbols/module_names.cpp LINKS hsareplay_os)
target_include_directories(hsareplay_symbols SYSTEM PRIVATE ${LIBDW_INCLUDE_DIR})
set_target_properties(hsareplay_symbols PROPERTIES UNITY_BUILD OFF)

hsareplay_target(hsareplay_formats STATIC COLD SOURCES formats/*.cpp LINKS hsareplay_os ${YAML_LIBRARY})
target_include_directories(hsareplay_formats SYSTEM PRIVATE ${YAML_INCLUDE_DIR})
set_target_properties(hsareplay_formats PROPERTIES UNITY_BUILD OFF)

add_library(hsareplay_unwinder OBJECT EXCLUDE_FROM_ALL unwinder/unwinder.cpp)
target_link_libraries(hsareplay_unwinder PUBLIC ${CMAKE_DL_LIBS})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS unwinder/unwinder.cpp)
