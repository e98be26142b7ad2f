// A drawing of a trace's last moments, with a lane for each thread's HIP calls, its HSA calls, and each
// stream.
#pragma once

#include "diagnosis/report.h"
#include "trace/state/summary.h"

namespace hsareplay::diagnosis {

// Throws Error if the trace is damaged.
std::string timelineHtml(const Report& report, const trace::TraceSource& source,
                         const trace::Summary& summary);

}  // namespace hsareplay::diagnosis
