#pragma once

#include "capture/tap/thread_log.h"
#include "trace/api_entries.h"

namespace hsareplay::capture {

// Asks the runtime every attribute of every agent, cache, ISA, region, pool and link, and logs the answers.
void logMachine(const trace::ApiEntries& api, ThreadLog& log);

}  // namespace hsareplay::capture
