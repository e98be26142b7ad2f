// Drops events for as long as a trace still fails.
//
// A replay costs time in proportion to its trace, so the boldest cuts come first: all but the end, then whole
// kinds of calls, then ever smaller runs of atoms, and at last single ones until none can go.
#pragma once

#include <functional>

#include "trace/format/trace_source.h"

namespace hsareplay::harness {

// The last trace for which `stillFails` was true is the result. Throws Error.
void shrinkTrace(trace::TraceSource source, const std::function<bool(Bytes)>& stillFails);

}  // namespace hsareplay::harness
