// The program's side of a trace as one C++ source file that needs only HSA's headers and runtime.
#pragma once

#include "trace/format/trace_source.h"

namespace hsareplay::replay {

// A compiler takes about a minute for this many calls and packets, and nobody reads them.
inline constexpr std::size_t kMaxExportedSteps = 100'000;

// Throws Error if the trace is too long, or makes a call that such a program cannot make.
std::string exportCpp(const trace::TraceSource& source);

}  // namespace hsareplay::replay
