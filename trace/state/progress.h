// How long a program has gone without progress, by its events.
//
// Tools and the runtime keep busy by themselves: they flush buffers, sample counters and retry. What they do
// is progress only inside a call of the program's, or if it touches a signal or a queue that the program's
// work depends on.
#pragma once

#include <optional>

#include "trace/state/trace_state.h"

namespace hsareplay::trace {

class ProgressMeter {
 public:
  // Sweeps come several times a second. A longer gap means that the whole process was stopped or starved,
  // which says nothing about the device, so it counts for no more than this.
  static constexpr Nanoseconds kLongestSweepGap = 400'000'000;

  // Whether the event is progress. The state must have observed the event.
  [[gnu::always_inline]] bool observe(const Event& event, const TraceState& state) {
    // Most events are the program's plain calls, with no sweep since the last progress.
    const bool opens = event.kind == Kind::Enter;
    if ((!opens && event.kind != Kind::Return) || event.origin != Origin::Program || !event.data.empty() ||
        lastSweep_ || activity_)
      return observeInFull(event, state);
    std::size_t& frames = programsFrames_[event.thread];
    frames = opens ? frames + 1 : std::max<std::size_t>(frames, 1) - 1;
    return isProgress(describe(event.function).role);
  }

  // Only the time between sweeps counts.
  Nanoseconds withoutProgress() const { return withoutProgress_; }
  // Whether something other than the program has gone on changing things meanwhile.
  bool isActive() const { return sweepsWithActivity_ > 1; }

 private:
  enum class Effect : std::uint8_t { None, Activity, Progress };

  bool observeInFull(const Event& event, const TraceState& state);
  Effect effectOf(const Event& event, const TraceState& state);
  Effect effectOfCall(const Event& event, const TraceState& state);

  PerThread<std::size_t> programsFrames_;
  std::optional<Nanoseconds> lastSweep_;
  Nanoseconds withoutProgress_ = 0;
  bool activity_ = false;
  std::uint64_t sweepsWithActivity_ = 0;
};

}  // namespace hsareplay::trace
