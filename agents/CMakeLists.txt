# The list of agents and their settings, which the command links as well as the agents.
hsareplay_target(hsareplay_agent_settings STATIC SOURCES agent_list.cpp base/common_settings.cpp
  LINKS hsareplay_counter_definitions hsareplay_rocm)

add_library(hsareplay_switch OBJECT base/switch.cpp)
target_include_directories(hsareplay_switch PRIVATE ${PROJECT_SOURCE_DIR})
add_library(hsareplay-switch SHARED $<TARGET_OBJECTS:hsareplay_switch>)
target_link_libraries(hsareplay-switch PRIVATE ${CMAKE_DL_LIBS})
hsareplay_guest_library(hsareplay-switch exports.map)
install(DIRECTORY include/hsareplay DESTINATION include)

hsareplay_target(hsareplay_agent STATIC SOURCES base/*.cpp files/*.cpp
  EXCEPT base/common_settings.cpp base/switch.cpp LINKS hsareplay_agent_settings hsareplay_output)
hsareplay_target(hsareplay_hsa_agent OBJECT SOURCES hsa/*.cpp LINKS hsareplay_agent)

add_custom_target(agents DEPENDS hsareplay-switch)

# hsareplay_agent([SETTINGS file...] [EXCEPT file...] [LINKS library...])
#
# Builds the agent of the current folder. SETTINGS are the files that its description needs, which go into the
# command too. An agent is a shared library, not a module, so that a program can find it by name once it is loaded.
function(hsareplay_agent)
  cmake_parse_arguments(PARSE_ARGV 0 agent "" "" "SETTINGS;EXCEPT;LINKS")
  get_filename_component(name ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  target_sources(hsareplay_agent_settings PRIVATE ${agent_SETTINGS})
  hsareplay_target(hsareplay-${name} SHARED SOURCES *.cpp EXCEPT ${agent_SETTINGS} ${agent_EXCEPT}
    LINKS hsareplay_agent hsareplay_switch ${agent_LINKS})
  hsareplay_guest_library(hsareplay-${name} ../exports.map)
  add_dependencies(agents hsareplay-${name})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt$" "")
foreach(folder ${folders})
  add_subdirectory(${folder})
endforeach()
