hsareplay_agent(SETTINGS options.cpp LINKS hsareplay_symbols)
