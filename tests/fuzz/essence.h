// The frozen trace without what merely repeats or asks, so that a fuzzer's changes land on calls that matter.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "tests/support/trace_builder.h"

namespace hsareplay::test {

inline std::vector<OwnedEvent> essenceOfFrozenTrace() {
  const TraceSource source = TraceSource::open(HSAREPLAY_FORMAT_1_TRACE);
  TraceReader reader(source);
  NestedEventReader stacks(reader);
  std::vector<OwnedEvent> events;
  std::map<FunctionId, int> seen;
  std::set<EventId> dropped;
  while (const std::optional<NestedEvent> nested = stacks.next()) {
    const Event& event = nested->event;
    const bool merelyAsks = event.kind == Kind::Enter && describe(event.function).role == Role::Query &&
                            ++seen[event.function] > 2;
    const bool isDropped = merelyAsks || (nested->entry != nullptr && dropped.contains(nested->entry->id)) ||
                           (nested->parent != nullptr && dropped.contains(nested->parent->id));
    isDropped ? static_cast<void>(dropped.insert(nested->id)) : events.push_back(OwnedEvent::of(event));
  }
  for (OwnedEvent& event : events) {
    if (event.kind != Kind::Enter || describe(event.function).role != Role::Copy) continue;
    Word& bytes = event.words[describe(event.function).indexOf("size")];
    bytes = std::min<Word>(bytes, 4096);
  }
  return events;
}

}  // namespace hsareplay::test
