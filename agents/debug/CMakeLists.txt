hsareplay_agent(SETTINGS description.cpp LINKS hsareplay_symbols)
