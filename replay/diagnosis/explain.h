// Turns what a process noticed into a report's words.
#pragma once

#include "replay/diagnosis/live_process.h"
#include "replay/report.h"

namespace hsareplay::replay {

// With the process itself, which may be null, the words include symbols, lock holders and backtraces.
Report explain(mock::Notice notice, const LiveProcess* live = nullptr);

// "the process was ended by signal 11 (Segmentation fault)"
std::string endingBy(int signal);

}  // namespace hsareplay::replay
