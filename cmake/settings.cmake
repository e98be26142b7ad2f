# Compiler settings, and the layout that the build tree shares with an installation.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# -O3 gains nothing here, and line tables give backtraces for a fraction of full debug information's cost.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Everything is position-independent in the same way, so that one precompiled header serves all targets.
add_compile_options(-fPIC -Wall -Wextra -Wconversion -Wno-sign-conversion -ffunction-sections -fdata-sections
                    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
add_link_options(-Wl,--gc-sections)
# Headers are most of a file's compile time. Names that are local to a file must differ within a target.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile several files of a target as one")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16 CACHE STRING "How many; 0 for all")
# libstdc++ 12's stable_sort uses a function that it has deprecated, which clang reports.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
if(HSAREPLAY_WERROR)
  add_compile_options(-Werror)
endif()
if(HSAREPLAY_SANITIZE)
  # The tests are short, so compile time is what counts.
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  set(HSAREPLAY_SANITIZE_LEVEL 0 CACHE STRING "Optimisation level under sanitizers")
  add_compile_options(-O${HSAREPLAY_SANITIZE_LEVEL} -fsanitize=${HSAREPLAY_SANITIZE} -fno-sanitize-recover=all
                      -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${HSAREPLAY_SANITIZE})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # The scheduler finds the sanitizer's own interposers only in a shared library. HSA functions are called as
    # rows of words, whatever their C types.
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-x86_64.so
                    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
    get_filename_component(runtime ${runtime} DIRECTORY)
    add_compile_options(-fno-sanitize=function)
    if(HSAREPLAY_SANITIZE_LEVEL EQUAL 0)
      # Unoptimised, these checks stand at every use of a pointer and double the compile time. ci/fuzz has them.
      add_compile_options(-fno-sanitize=alignment,null,pointer-overflow,vptr)
    endif()
    add_link_options(-fuse-ld=lld -Wl,--undefined-version -shared-libsan -Wl,-rpath,${runtime})
    # -fsanitize=fuzzer would link libstdc++ before that library, which must come first.
    set(HSAREPLAY_LIBFUZZER ${runtime}/libclang_rt.fuzzer-x86_64.a)
  endif()
endif()

find_program(HSAREPLAY_CCACHE ccache DOC "ccache, which is used where it is present")
if(HSAREPLAY_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without the first setting, ccache passes over every file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1 ${HSAREPLAY_CCACHE})
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>
                      "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()

# The command finds its libraries relative to itself, so an installation can be moved.
set(HSAREPLAY_LIBDIR lib/hsareplay)
