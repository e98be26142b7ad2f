// Small programs that each do one thing that capture or replay could get wrong.
#pragma once

#include <map>
#include <string>
#include <thread>
#include <vector>

#include "hsa_client.h"

namespace client {

// It runs after hsa_init, with the test kernels loaded. The argument is the scenario's own, or empty.
using Scenario = void (*)(const Code& code, const std::string& argument);
using Scenarios = std::map<std::string, Scenario>;

Scenarios profiledScenarios();
Scenarios queueScenarios();
Scenarios signalScenarios();
Scenarios resourceScenarios();
Scenarios stuckScenarios();
Scenarios troubleScenarios();

// Tells the test that the scenario has reached the point where it may be killed.
inline void announce() {
  puts("ready");
  static_cast<void>(fflush(stdout));
}

template <class Body>
void onThreads(unsigned count, Body body) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (unsigned i = 0; i < count; ++i) threads.emplace_back(body, i);
  for (std::thread& thread : threads) thread.join();
}

}  // namespace client
