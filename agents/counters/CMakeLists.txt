hsareplay_agent(SETTINGS catalogue.cpp description.cpp passes.cpp LINKS hsareplay_hsa_agent)
