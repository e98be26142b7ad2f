// Runs a launch once for each pass of its counters, and leaves the agents' files in -o: in the folder itself
// if one process wrote any, and otherwise in a subfolder for each.
#pragma once

#include "cli/launch.h"

namespace hsareplay::cli {

// The report is of the last run. Throws Error, before the first, if the folder cannot be written.
diagnosis::Report superviseKeepingFiles(const Launch& launch, const RunOptions& options);

}  // namespace hsareplay::cli
