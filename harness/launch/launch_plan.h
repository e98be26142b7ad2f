// From the command line's options to a process on the mock, and its runs.
#pragma once

#include "agents/base/description.h"
#include "harness/launch/options.h"
#include "harness/supervision/supervisor.h"
#include "trace/format/job_traces.h"

namespace hsareplay::harness {

struct LaunchPlan {
  Supervised supervised;  // The first pass, with agents that keep no files.
  agents::AgentSetup agents{};
  std::string input{};               // The trace or the machine's file, which no output may overwrite.
  std::vector<std::string> notes{};  // For the user, before the run.

  bool hasAgents() const { return !agents.hsaTools.empty() || !agents.openClLayers.empty(); }
};

// Both check all of the options, and throw Error.
LaunchPlan planLaunch(const RunArguments& arguments);
LaunchPlan planLaunch(const ReplayArguments& arguments, const trace::JobTraces& job);

// Whether the options name a tool or an agent.
bool attachesTools(const RunOptions& options);

// In nanoseconds, or 0 if the option is not given. Throws Error.
Word timeOption(const char* option, const std::string& value);

// Runs a launch once for each pass of its counters, and leaves the agents' files in -o: in the folder itself
// if one process wrote any, and otherwise in a subfolder for each.
// The report is of the last run. Throws Error, before the first, if the folder cannot be written. If there
// are several passes, `onPass` gets the number of each before it begins.
diagnosis::Report superviseKeepingFiles(const LaunchPlan& plan, const RunOptions& options,
                                        const std::function<void(std::size_t)>& onPass = {});

}  // namespace hsareplay::harness
