// Makes a trace stand alone, by moving into it what only its ring file holds.
#pragma once

#include "trace/format/trace_source.h"

namespace hsareplay::trace {

// Returns whether there was anything to move. The ring file goes last, so being killed midway loses nothing.
// Throws Error if the recording is still going on.
bool foldInPlace(const std::string& path);

// Writes the whole trace to a new file, and leaves the original as it is.
void foldInto(const TraceSource& source, const std::string& path);

}  // namespace hsareplay::trace
