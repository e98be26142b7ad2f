hsareplay_target(hsareplay_replay STATIC SOURCES *.cpp plan/*.cpp play/*.cpp real/*.cpp LINKS hsareplay_diagnosis)
hsareplay_target(hsareplay_export STATIC COLD SOURCES export/*.cpp LINKS hsareplay_replay)
