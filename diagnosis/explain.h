// Turns the result that a process sent into a report.
#pragma once

#include "diagnosis/live_process.h"
#include "diagnosis/report.h"

namespace hsareplay::diagnosis {

// If `live` is not null, the report includes symbols, lock holders and backtraces.
Report explain(protocol::ProcessResult notice, const LiveProcess* live = nullptr);

// "the process was ended by signal 11 (Segmentation fault)"
std::string endingBy(int signal);

}  // namespace hsareplay::diagnosis
