// Parses what trace/text/event_json.h prints. Everything here throws Error, with the cause alone.
#pragma once

#include "os/text/json.h"
#include "trace/format/kept_event.h"

namespace hsareplay::trace {

// `entryOn` gives a thread's innermost open call, which a return's outputs depend on; or null.
KeptEvent parseEvent(const Json& json, Nanoseconds lastTime,
                     const std::function<const OpenCall*(ThreadId)>& entryOn);

}  // namespace hsareplay::trace
