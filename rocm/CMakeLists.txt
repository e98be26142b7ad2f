hsareplay_target(hsareplay_rocm STATIC SOURCES *.cpp */*.cpp
  EXCEPT counters/definitions.cpp host_kernels/host_launch.cpp host_kernels/libraries.cpp LINKS hsareplay_os)
target_include_directories(hsareplay_rocm SYSTEM PUBLIC ${HSA_INCLUDE_DIR} PRIVATE ${MSGPACK_INCLUDE_DIR})

# Apart, so that only its users link libyaml.
hsareplay_target(hsareplay_counter_definitions STATIC COLD SOURCES counters/definitions.cpp LINKS hsareplay_formats)

# Each ROCr version's name and AMD extension, for HSAREPLAY_HEADERS_ABI in the installed package.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS rocr_versions.h)
file(READ rocr_versions.h versions)
string(REGEX MATCHALL "name = \"[^\"]+\",[ \n]+.amdExtension = [0-9]+" versions "${versions}")
list(TRANSFORM versions REPLACE "name = \"(.+)\",.*= ([0-9]+)" "\\1=\\2")
set(HSAREPLAY_ROCR_VERSIONS "${versions}" CACHE INTERNAL "")

# Loads and calls host kernels, for the mock and for simkfd.
hsareplay_target(hsareplay_host_kernels STATIC COLD SOURCES host_kernels/*.cpp LINKS hsareplay_rocm)

# The C header that users write their host kernels against.
add_library(hsareplay_host_kernels_header INTERFACE)
target_include_directories(hsareplay_host_kernels_header INTERFACE host_kernels/include)
install(DIRECTORY host_kernels/include/hsareplay DESTINATION include)
