// Events as lines for a person.
#pragma once

#include "rocm/api/value_text.h"
#include "trace/format/nested_events.h"
#include "trace/state/trace_state.h"

namespace hsareplay::trace {

// "hsa_signal_store_relaxed(signal=signal#3, value=1)". Long lists are cut short.
std::string callText(const OpenCall& call, const TraceState& state);

// What the event says, without its number, time and thread. Some details take several lines.
std::string eventText(const NestedEvent& nested, const TraceState& state);

std::string endingText(const fb::EndingT& ending);

}  // namespace hsareplay::trace
