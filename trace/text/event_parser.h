// Parses what trace/text/event_json.h prints. Everything here throws Error, with the cause alone.
#pragma once

#include <functional>
#include <vector>

#include "os/text/json.h"
#include "trace/format/event.h"

namespace hsareplay::trace {

struct ParsedEvent {
  Event shape;  // Without words and data.
  std::vector<Word> words;
  Buffer data;

  Event view() const;
  bool is(const Event& event) const;
};

// `entryOn` gives a thread's innermost open call, which a return's outputs depend on; or null.
ParsedEvent parseEvent(const Json& json, Nanoseconds lastTime,
                       const std::function<const OpenCall*(ThreadId)>& entryOn);

}  // namespace hsareplay::trace
