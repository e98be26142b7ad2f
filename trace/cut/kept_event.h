// A copy of an event that owns its words and data.
#pragma once

#include <functional>
#include <vector>

#include "trace/format/detail.h"
#include "trace/format/nested_events.h"

namespace hsareplay::trace {

class KeptEvent {
 public:
  explicit KeptEvent(const Event& event)
      : event_(event),
        words_(event.words.begin(), event.words.end()),
        data_(event.data.begin(), event.data.end()) {}

  static KeptEvent entryOf(const OpenCall& call) {
    const Function& function = describe(call.function);
    const std::size_t words =
        call.kind == Kind::Enter ? function.arity : 1U + signatureOf(function.callback()->callback).arity;
    return KeptEvent({call.kind, call.origin, call.tap, call.function, call.thread, call.time,
                      std::span(call.args).first(words), call.inputs});
  }

  Event view() const {
    Event event = event_;
    event.words = words_;
    event.data = data_;
    return event;
  }

 private:
  Event event_;
  std::vector<Word> words_;
  Buffer data_;
};

using EventSink = std::function<void(const Event&)>;

}  // namespace hsareplay::trace
