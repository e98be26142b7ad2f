// Pairs each measured time with the packet or copy that it is of, which comes earlier in the trace.
#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "trace/format/detail.h"
#include "trace/format/nested_events.h"

namespace hsareplay::replay {

class DurationFinder {
 public:
  using Durations = std::vector<std::pair<trace::EventId, Nanoseconds>>;

  void observe(const trace::NestedEvent& nested) {
    using namespace trace;
    const Event& event = nested.event;
    if (event.tap != Tap::Upper) return;
    if (event.kind == Kind::Packet) {
      std::map<Word, EventId>& packets = packets_[event.words[0]];
      packets.insert_or_assign(packets.end(), event.words[1], nested.id);
      if (packets.size() > kLargestRing) packets.erase(packets.begin());
    } else if (event.kind == Kind::Enter && describe(event.function).role == Role::Copy) {
      packets_[0][describe(event.function).argument(event.words, Usage::Completion)] = nested.id;
    } else if (const auto* queue = factOf<fb::QueueInfo>(event)) {
      packets_.erase(queue->queue());
    } else if (const auto* time = factOf<fb::DeviceTime>(event)) {
      if (const auto work =
              packets_[time->queue()].extract(time->queue() != 0 ? time->index() : time->signal()))
        durations_.emplace_back(work.mapped(),
                                std::clamp<Nanoseconds>(time->end() - time->start(), 1, kLongest));
    }
  }

  // In the order of their events.
  Durations finish() && {
    std::ranges::sort(durations_);
    return std::move(durations_);
  }

 private:
  static constexpr std::size_t kLargestRing = 1 << 17;
  static constexpr Nanoseconds kLongest = 86'400'000'000'000;

  // By queue and index; copies are under 0, by signal.
  std::map<Word, std::map<Word, trace::EventId>> packets_;
  Durations durations_;
};

}  // namespace hsareplay::replay
