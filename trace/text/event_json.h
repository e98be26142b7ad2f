// A trace's header, events and ending as JSON, one object each. docs/trace-format.md lists the keys.
#pragma once

#include "os/text/json.h"
#include "trace/format/nested_events.h"
#include "trace/state/trace_state.h"

namespace hsareplay::trace {

std::string inHex(Bytes bytes);
Json headerJson(const fb::HeaderT& header);
Json eventJson(const NestedEvent& nested, const TraceState& state);
Json endingJson(const fb::EndingT& ending);

}  // namespace hsareplay::trace
