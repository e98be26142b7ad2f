# What is installed beside the targets, and the packages that `cpack` makes of it all.

install(FILES README.md LICENSE DESTINATION share/doc/hsareplay)
install(DIRECTORY docs examples DESTINATION share/doc/hsareplay)
install(FILES ci/github-workflow.yml DESTINATION share/doc/hsareplay/ci)

include(CMakePackageConfigHelpers)
set(config ${PROJECT_BINARY_DIR}/lib/cmake/hsareplay)
write_basic_package_version_file(${config}/hsareplay-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/hsareplay-config.cmake ${config}/hsareplay-config.cmake @ONLY)
install(FILES ${config}/hsareplay-config.cmake cmake/hsareplay-suites.cmake ${config}/hsareplay-config-version.cmake
        DESTINATION lib/cmake/hsareplay)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME hsareplay-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_CONTACT "The hsareplay project")
set(CPACK_PACKAGE_DESCRIPTION "It records what a program asks of ROCr, and runs it again with no GPU.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, libgmock-dev, libhsa-runtime-dev, libamd-comgr2, slurm-client")
include(CPack)
