#pragma once

#include "harness/minimize/atoms.h"

namespace hsareplay::harness {

// Trimmed, a code object has only the symbols that are used, and a run of polls repeats once.
enum class Contents : std::uint8_t { Whole, Trimmed };

// The trace that holds the kept atoms. Each queue's packets and the threads are numbered anew, without gaps;
// what was nested in a dropped call moves up a level.
Buffer cutTrace(const trace::TraceSource& source, const Atoms& atoms, const Selection& kept,
                Contents contents);

}  // namespace hsareplay::harness
