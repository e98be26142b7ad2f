# The kinds of target that the product is made of.

# hsareplay_target(NAME TYPE [COLD] SOURCES pattern... [EXCEPT file...] [LINKS library...])
#
# TYPE is EXECUTABLE or a type of library. The sources are all the files that match the patterns, so a new file
# needs no entry here. COLD marks code that runs once or waits for others, which is optimised less so that it
# compiles sooner.
function(hsareplay_target name type)
  cmake_parse_arguments(PARSE_ARGV 2 target COLD "" "SOURCES;EXCEPT;LINKS")
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${target_SOURCES})
  list(REMOVE_ITEM sources ${target_EXCEPT})
  if(type STREQUAL "EXECUTABLE")
    add_executable(${name} ${sources})
  else()
    add_library(${name} ${type} ${sources})
  endif()
  if(type MATCHES "STATIC|OBJECT")
    target_link_libraries(${name} PUBLIC ${target_LINKS})
  else()
    target_link_libraries(${name} PRIVATE ${target_LINKS})
  endif()
  if(target_COLD AND NOT HSAREPLAY_SANITIZE)
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
    # -O2 implies this option, and newer versions of GCC refuse a precompiled header that differs in it.
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12.3)
      target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-mvzeroupper>)
    endif()
  endif()
  if(NOT name STREQUAL "hsareplay_os")
    hsareplay_reuse_headers(${name})
  endif()
endfunction()

# Gives a target and its users the header of a FlatBuffers schema, as "FOLDER/NAME_generated.h".
add_custom_target(generated_headers)
function(hsareplay_schema target schema)
  get_filename_component(path ${schema} ABSOLUTE)
  file(RELATIVE_PATH header ${PROJECT_SOURCE_DIR} ${path})
  string(REPLACE .fbs _generated.h header ${PROJECT_BINARY_DIR}/generated/${header})
  get_filename_component(folder ${header} DIRECTORY)
  add_custom_command(OUTPUT ${header} DEPENDS ${schema}
    COMMAND ${FLATC} --cpp --cpp-std c++17 --scoped-enums --gen-object-api ${ARGN} -o ${folder} ${path})
  add_custom_target(${target}_schema DEPENDS ${header})
  add_dependencies(${target} ${target}_schema)
  add_dependencies(generated_headers ${target}_schema)
  target_include_directories(${target} SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
endfunction()

# Lets a shared library do without libgcc_s. os/unwinder/unwinder.cpp says how.
function(hsareplay_link_unwinder target)
  file(READ ${PROJECT_SOURCE_DIR}/os/unwinder/unwinder.cpp source)
  string(REGEX MATCHALL " F\\([A-Za-z_]+\\)" wraps "${source}")
  list(TRANSFORM wraps REPLACE " F\\((.+)\\)" "-Wl,--wrap=_Unwind_\\1")
  target_link_options(${target} PRIVATE -static-libgcc ${wraps})
  target_link_libraries(${target} PRIVATE hsareplay_unwinder)
endfunction()

# A library that is loaded into other people's processes: it exports what `exports` lists and nothing
# else, brings its own C++ library, and stays mapped because it may be on the stack when it is closed.
function(hsareplay_guest_library target exports)
  get_filename_component(map ${exports} ABSOLUTE)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HSAREPLAY_LIBDIR} LINK_DEPENDS ${map})
  target_link_options(${target} PRIVATE
    -static-libstdc++ -Wl,--version-script=${map} -Wl,-z,nodelete -Wl,-z,now -Wl,-z,defs -Wl,--as-needed)
  if(HSAREPLAY_PORTABLE)
    hsareplay_link_unwinder(${target})
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION ${HSAREPLAY_LIBDIR})
endfunction()

# Gives targets that link hsareplay_os its precompiled header, which holds no header of this project.
function(hsareplay_reuse_headers)
  foreach(target ${ARGN})
    set_target_properties(${target} PROPERTIES DEFINE_SYMBOL "")
    target_precompile_headers(${target} REUSE_FROM hsareplay_os)
  endforeach()
endfunction()
