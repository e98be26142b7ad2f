hsareplay_agent(SETTINGS catalogue.cpp counter_list.cpp description.cpp expression.cpp passes.cpp
  LINKS hsareplay_hsa_agent)
