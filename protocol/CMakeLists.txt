hsareplay_target(hsareplay_protocol STATIC COLD SOURCES *.cpp LINKS hsareplay_events)
