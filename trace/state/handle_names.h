// The former interface to TraceState's names, for callers that do not pair returns with entries.
#pragma once

#include "rocm/api/value_text.h"
#include "trace/state/trace_state.h"

namespace hsareplay::trace {

class HandleNames : public TraceState {
 public:
  void observe(const Event& event) {
    ++events_;
    if (changesObjects(event)) TraceState::observe(nesting_.see(event, EventId{events_}));
  }
  std::string operator()(Type type, Word handle) const { return nameOf(type, handle); }
  std::optional<Word> lastCreatedBy(const Event& /*returned*/) const {
    const std::span made = introducedBy(EventId{events_});
    return !made.empty() && isOneOf<Type::Signal, Type::Queue>(made[0].type) ? std::optional(made[0].ordinal)
                                                                             : std::nullopt;
  }

 private:
  Nesting nesting_;
  std::uint64_t events_ = 0;
};

}  // namespace hsareplay::trace
