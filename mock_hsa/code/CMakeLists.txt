target_sources(hsareplay_mock PRIVATE code_image.cpp loader.cpp target.cpp)
target_include_directories(hsareplay_mock SYSTEM PRIVATE ${LIBELF_INCLUDE_DIR})
target_link_libraries(hsareplay_mock PRIVATE ${LIBELF_LIBRARY})
