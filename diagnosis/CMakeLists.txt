# recorded/ reads every event of a trace. The rest works on one snapshot.
hsareplay_target(hsareplay_recorded OBJECT SOURCES recorded/*.cpp LINKS hsareplay_protocol hsareplay_text)
hsareplay_target(hsareplay_diagnosis STATIC COLD SOURCES *.cpp brief/*.cpp graph/*.cpp job/*.cpp
  LINKS hsareplay_recorded hsareplay_protocol hsareplay_text hsareplay_symbols ${LIBDW_LIBRARY})

hsareplay_target(hsareplay_page STATIC COLD SOURCES page/*.cpp LINKS hsareplay_diagnosis)
