// Drops events for as long as a trace still fails.
#pragma once

#include <functional>

#include "trace/format/trace_source.h"

namespace hsareplay::harness {

// The last trace for which `stillFails` was true is the result. Throws Error.
void shrinkTrace(trace::TraceSource source, std::function<bool(Bytes)> stillFails);

}  // namespace hsareplay::harness
