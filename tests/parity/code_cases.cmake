# The compiler behind Debian's hipcc still writes code object version 3, and only the newer one writes 6.
find_program(CLANG_15 clang-15 REQUIRED)
foreach(version 3 4 5 6)
  set(compiler ${CLANG_19})
  if(version EQUAL 3)
    set(compiler ${CLANG_15})
  endif()
  add_custom_command(OUTPUT linked_v${version}.hsaco DEPENDS linked.cl
    COMMAND ${compiler} -x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx90a:sramecc-:xnack-
            -mcode-object-version=${version} -w -nogpulib -O2 -fvisibility=default -Wl,-z,undefs
            ${CMAKE_CURRENT_SOURCE_DIR}/linked.cl -o linked_v${version}.hsaco)
  list(APPEND linked_code linked_v${version}.hsaco)
endforeach()
add_custom_target(parity_linked_code DEPENDS ${linked_code})
add_dependencies(parity_cases parity_linked_code)
