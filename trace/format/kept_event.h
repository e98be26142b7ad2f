// An event that owns its words and data.
#pragma once

#include <vector>

#include "trace/format/detail.h"
#include "trace/format/nested_events.h"

namespace hsareplay::trace {

struct KeptEvent {
  Event shape;  // Its own words and data are not to be used.
  std::vector<Word> words;
  Buffer data;

  explicit KeptEvent(const Event& event = {})
      : shape(event),
        words(event.words.begin(), event.words.end()),
        data(event.data.begin(), event.data.end()) {}

  Event view() const {
    return {shape.kind, shape.origin, shape.tap, shape.function, shape.thread, shape.time, words, data};
  }
};

}  // namespace hsareplay::trace
