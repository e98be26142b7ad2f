// The details that --with results adds, in words.
#pragma once

#include "trace/format/detail.h"

namespace hsareplay::trace {

class TraceState;

// The kernel's name, if this Work has it; or else "kernel", "download", "fill" and so on.
std::string subjectOf(const fb::Work& work);
// "kernel scale(float*), grid 1024, work-group 256", "download of 4096 bytes"
std::string briefTextOf(const fb::Work& work);

// For a Work, a WorkUpdate, a MemoryBuffer or Content of the kind Results. Otherwise empty.
std::string resultsDetailText(const Event& event, const TraceState& state);

}  // namespace hsareplay::trace
