# What is installed beside the targets, and the packages that `cpack` makes of it all.

install(FILES README.md LICENSE DESTINATION share/doc/hsareplay)
install(DIRECTORY docs examples DESTINATION share/doc/hsareplay)
# The traces and the profiler that the README and the walk-through use.
install(FILES fixtures/format-2/solver.hsatrace DESTINATION share/doc/hsareplay/fixtures/format-2)
install(FILES fixtures/clients/hip52_streams.hsatrace fixtures/clients/hip52_under_profiler.hsatrace
        DESTINATION share/doc/hsareplay/fixtures/clients)
install(DIRECTORY fixtures/hangs DESTINATION share/doc/hsareplay/fixtures PATTERN CMakeLists.txt EXCLUDE)
install(FILES ci/github-workflow.yml DESTINATION share/doc/hsareplay/ci)
set(HSAREPLAY_LICENSES "" CACHE PATH "A folder with the licences of what is linked in, which is installed too")
if(HSAREPLAY_LICENSES)
  install(DIRECTORY ${HSAREPLAY_LICENSES}/ DESTINATION share/doc/hsareplay/licenses)
endif()

include(CMakePackageConfigHelpers)
set(config ${PROJECT_BINARY_DIR}/lib/cmake/hsareplay)
write_basic_package_version_file(${config}/hsareplay-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/hsareplay-config.cmake ${config}/hsareplay-config.cmake @ONLY)
install(FILES ${config}/hsareplay-config.cmake cmake/hsareplay-suites.cmake ${config}/hsareplay-config-version.cmake
        DESTINATION lib/cmake/hsareplay)

set(CPACK_GENERATOR DEB TGZ)
find_program(RPMBUILD rpmbuild)
if(RPMBUILD)
  list(APPEND CPACK_GENERATOR RPM)
endif()
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME hsareplay-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_CONTACT "The hsareplay project")
set(CPACK_PACKAGE_DESCRIPTION "It records what a program asks of ROCr, and runs it again with no GPU.")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, libgmock-dev, libhsa-runtime-dev, libamd-comgr2, slurm-client")

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_GROUP Development/Tools)
set(CPACK_RPM_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_LICENSE "MIT AND LGPL-3.0-or-later AND Apache-2.0 AND BSD-2-Clause AND BSD-3-Clause AND BSL-1.0 AND NCSA AND Zlib AND bzip2-1.0.6")
# Otherwise the package would offer the mock to every package that needs ROCr.
set(CPACK_RPM_PACKAGE_AUTOPROV no)
# The rpm of RHEL 8.0 and SLES 15 cannot read zstd.
set(CPACK_RPM_COMPRESSION_TYPE gzip)
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/lib/cmake /usr/share/bash-completion /usr/share/bash-completion/completions /usr/share/man /usr/share/man/man1)
# The files stay as they are in the other packages.
set(CPACK_RPM_SPEC_INSTALL_POST /bin/true)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none
%define _buildhost hsareplay
%define __requires_exclude ^(libhsareplay-|libhsa-runtime64)")

if(HSAREPLAY_PORTABLE)
  # A node that only records must not be refused for the test kit, which needs a newer libstdc++ than RHEL 8's.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", libdw1, libstdc++6 (>= 12)")
  set(CPACK_RPM_PACKAGE_REQUIRES "glibc >= 2.28")
  string(APPEND CPACK_RPM_SPEC_MORE_DEFINE "\n%define __requires_exclude_from libhsareplay-testkit")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)
