# One program, from each compiler and with each version of DWARF.
find_program(GXX g++ REQUIRED)
set(compiler_gcc ${GXX})
set(compiler_clang ${CLANGXX_19})
set(compiler_hipcc ${HIPCC} --offload-arch=gfx90a)
foreach(compiler gcc clang hipcc)
  foreach(version 4 5)
    set(program inlined_lock_${compiler}_${version})
    add_custom_command(OUTPUT ${program} DEPENDS inlined_lock.cpp
      COMMAND ${compiler_${compiler}} -O2 -g -gdwarf-${version} -pthread ${CMAKE_CURRENT_SOURCE_DIR}/inlined_lock.cpp
              -o ${program})
    list(APPEND built_programs ${program})
  endforeach()
endforeach()
add_custom_target(inlined_lock DEPENDS ${built_programs})
# ci/lint checks only the files that a target compiles.
add_library(inlined_lock_for_lint OBJECT EXCLUDE_FROM_ALL inlined_lock.cpp)

add_executable(handler_wakes handler_wakes.cpp)
add_executable(many_allocations many_allocations.cpp)
add_library(slow_allocator SHARED slow_allocator.cpp)
add_executable(loop_with_shared_allocator allocating_loop.cpp)
target_link_libraries(loop_with_shared_allocator PRIVATE slow_allocator)
add_executable(loop_with_own_allocator allocating_loop.cpp slow_allocator.cpp)
set_target_properties(loop_with_own_allocator PROPERTIES UNITY_BUILD OFF)

hsareplay_test(host_test SOURCES backtrace_test.cpp reentry_test.cpp LIBRARIES integration_support)
add_dependencies(host_test hsareplay inlined_lock handler_wakes many_allocations loop_with_shared_allocator
                 loop_with_own_allocator)
