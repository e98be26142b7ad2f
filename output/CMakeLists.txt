hsareplay_target(hsareplay_output STATIC SOURCES *.cpp LINKS hsareplay_rocm)
