#pragma once

#include "capture/tap/thread_log.h"
#include "rocm/api/entries.h"

namespace hsareplay::capture {

// Asks the runtime every attribute of every agent, cache, ISA, region, pool and link, and logs the answers.
void logMachine(const ApiEntries& api, ThreadLog& log);

}  // namespace hsareplay::capture
