// From --agent and the agents' options to the libraries and variables of a run.
#pragma once

#include "cli/verbs.h"
#include "harness/supervision/supervisor.h"

namespace hsareplay::cli {

// From the innermost. Each is there once, and --counters stands for its agent too.
std::vector<std::string> agentsOf(const RunOptions& options);

inline bool attachesTools(const RunOptions& options) {
  return !options.tools.empty() || !agentsOf(options).empty();
}

// Checks all that the agents will read, and the counters that the scenario names. Returns how many runs the
// counters take. `gpuNames` is asked only if counters are named. Throws Error.
std::size_t addAgents(harness::Supervised& supervised, const RunOptions& options,
                      const std::function<std::vector<std::string>()>& gpuNames);

}  // namespace hsareplay::cli
