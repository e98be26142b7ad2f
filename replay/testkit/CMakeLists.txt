# It shares C++ types with the test, so unlike the other libraries it uses the system's libstdc++.
add_library(hsareplay-testkit SHARED chores.cpp isolation.cpp rig.cpp)
target_include_directories(hsareplay-testkit PUBLIC include)
target_include_directories(hsareplay-testkit SYSTEM PUBLIC ${HSA_INCLUDE_DIR})
target_link_libraries(hsareplay-testkit PUBLIC hsareplay-scheduler hsa-runtime64 PRIVATE hsareplay_replay hsareplay_mock)
target_link_options(hsareplay-testkit PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(hsareplay-testkit PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HSAREPLAY_LIBDIR} INSTALL_RPATH $ORIGIN)
hsareplay_reuse_headers(hsareplay-testkit)
install(TARGETS hsareplay-testkit LIBRARY DESTINATION ${HSAREPLAY_LIBDIR})
install(DIRECTORY include/hsareplay DESTINATION include)
