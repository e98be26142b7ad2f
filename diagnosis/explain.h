// Turns what a process noticed into a report's words.
#pragma once

#include "diagnosis/live_process.h"
#include "diagnosis/report.h"

namespace hsareplay::diagnosis {

// With the process itself, which may be null, the words include symbols, lock holders and backtraces.
Report explain(protocol::ProcessResult notice, const LiveProcess* live = nullptr);

// "the process was ended by signal 11 (Segmentation fault)"
std::string endingBy(int signal);

}  // namespace hsareplay::diagnosis
