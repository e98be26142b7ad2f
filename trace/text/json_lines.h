// A trace as JSON Lines, and back, losing nothing.
//
// An event's named fields nearly always say all of it. Where they do not, as for a name that is not UTF-8,
// the line also has the event's words and data under "raw".
#pragma once

#include "trace/format/nested_events.h"
#include "trace/format/trace_writer.h"
#include "trace/state/trace_state.h"

namespace hsareplay::trace {

// Each of these lines ends with a newline.
std::string headerLine(const fb::HeaderT& header, std::uint32_t formatVersion);
std::string eventLine(const NestedEvent& nested, const TraceState& state);
std::string endingLine(const fb::EndingT& ending);

// Returns the number of events. Throws Error, which starts with `name` and the line.
std::uint64_t assemble(std::istream& lines, const std::string& name, const TraceWriter::Output& output);

}  // namespace hsareplay::trace
