# It shares C++ types with the test, so unlike the other libraries it uses the system's libstdc++.
hsareplay_target(hsareplay-testkit SHARED COLD SOURCES *.cpp LINKS hsareplay_launch)
target_include_directories(hsareplay-testkit PUBLIC include)
target_include_directories(hsareplay-testkit SYSTEM PUBLIC ${HSA_INCLUDE_DIR})
target_link_libraries(hsareplay-testkit PUBLIC hsareplay-scheduler hsa-runtime64 hsareplay_host_kernels_header)
target_link_options(hsareplay-testkit PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(hsareplay-testkit PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HSAREPLAY_LIBDIR} INSTALL_RPATH $ORIGIN)
install(TARGETS hsareplay-testkit LIBRARY DESTINATION ${HSAREPLAY_LIBDIR})
install(DIRECTORY include/hsareplay DESTINATION include)
