// Runs a launch once for each pass of its counters, and leaves the agents' files in -o: in the folder itself
// if one process wrote any, and otherwise in a subfolder for each.
#pragma once

#include "harness/launch/launch_plan.h"

namespace hsareplay::harness {

// The report is of the last run. Throws Error, before the first, if the folder cannot be written. If there
// are several passes, `onPass` gets the number of each before it begins.
diagnosis::Report superviseKeepingFiles(const LaunchPlan& plan, const RunOptions& options,
                                        const std::function<void(std::size_t)>& onPass = {});

}  // namespace hsareplay::harness
