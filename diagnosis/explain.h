// Turns the result that a process sent into a report.
#pragma once

#include "diagnosis/live_process.h"
#include "diagnosis/report.h"
#include "diagnosis/wording.h"

namespace hsareplay::diagnosis {

// With either view of the process, the report includes symbols, lock holders and backtraces.
Report explain(protocol::ProcessResult notice, const LiveProcess* live = nullptr,
               const ProcessView* recorded = nullptr);

// Those of the threads that run any code of the program's or a tool's.
void addBacktraces(Report& report, const protocol::HangSnapshot& snapshot, const Wording& words);

// "the process was ended by signal 11 (Segmentation fault)"
std::string endingBy(int signal);

}  // namespace hsareplay::diagnosis
