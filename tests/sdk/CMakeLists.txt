add_subdirectory(${PROJECT_SOURCE_DIR}/fixtures/sdk ${PROJECT_BINARY_DIR}/fixtures/sdk)

# The example is built here against the stand-in. Its kit tests and its case run as they would in its own project.
set(example ${PROJECT_SOURCE_DIR}/examples/sdk_client)
add_library(dispatch_counter SHARED ${example}/dispatch_counter.cpp)
target_compile_options(dispatch_counter PRIVATE -O0)
target_link_libraries(dispatch_counter PRIVATE rocprofiler-sdk)
hsareplay_add_suite(SdkClient ${example}/suite ENVIRONMENT TOOL=$<TARGET_FILE:dispatch_counter>)

set(kernels ${PROJECT_SOURCE_DIR}/fixtures/hangs/programs/kernels.cl)
add_custom_command(OUTPUT gfx942.hsaco DEPENDS ${kernels}
  COMMAND ${CLANG_19} -x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -O2 -fvisibility=protected
          ${kernels} -o gfx942.hsaco)
add_custom_target(sdk_kernels DEPENDS gfx942.hsaco)

# A test program of their own would cost more than these tests do.
target_sources(testkit_test PRIVATE ${example}/dispatch_counter_test.cpp)
target_compile_definitions(testkit_test PRIVATE TOOL="$<TARGET_FILE:dispatch_counter>")
target_sources(hang_test PRIVATE sdk_test.cpp)
add_dependencies(testkit_test dispatch_counter)
add_dependencies(hang_test dispatch_counter clients sdk_kernels)
