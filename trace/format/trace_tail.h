// The end of a trace, for a reader that cannot afford a pass over all of it.
#pragma once

#include "trace/format/trace_source.h"

namespace hsareplay::trace {

// A trace with the same header and only the last frames: those that reach into the last `bytes` of the file.
// Its events refer to objects and calls that it lacks, so it serves to look for details only.
TraceSource tailOf(const TraceSource& source, Word bytes);

}  // namespace hsareplay::trace
