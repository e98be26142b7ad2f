#pragma once

#include "trace/state/summary.h"

namespace hsareplay::diagnosis {

// A table of each thread's last events, with a column for each thread and time running downwards. Calls that
// never returned are in it however old they are.
std::string timelineHtml(const trace::TraceSource& source, const trace::Summary& summary);

}  // namespace hsareplay::diagnosis
