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
    if (isSpan(event.kind)) return false;
    const bool opens = event.kind == Kind::Enter;
    if ((!opens && event.kind != Kind::Return) || event.origin != Origin::Program || !event.data.empty() ||
        lastSweep_ || activity_)
      return observeInFull(event, state);
    Thread& thread = threads_[event.thread];
    thread.programsFrames =
        opens ? thread.programsFrames + 1 : std::max<std::size_t>(thread.programsFrames, 1) - 1;
    return changesSomething(event, thread);
  }

  // Only the time between sweeps counts.
  Nanoseconds withoutProgress() const { return withoutProgress_; }
  // Whether something other than the program has gone on changing things meanwhile.
  bool isActive() const { return sweepsWithActivity_ > 1; }

 private:
  enum class Effect : std::uint8_t { None, Activity, Progress };

  struct Thread {
    std::size_t programsFrames = 0;
    std::array<Word, 3> update{};  // The arguments of its last compare-and-swap or exchange.
  };

  // For an entry or a return. Only its result tells whether an update has changed its object.
  [[gnu::always_inline]] static bool changesSomething(const Event& event, Thread& thread) {
    const Function& function = describe(event.function);
    if (!isProgress(function.role) || !canRepeat(function.role)) return isProgress(function.role);
    if (event.kind == Kind::Return) return !wasPoll(function, thread.update, resultOf(event));
    std::ranges::copy(event.words, thread.update.begin());
    return false;
  }

  bool observeInFull(const Event& event, const TraceState& state);
  Effect effectOf(const Event& event, const TraceState& state);
  Effect effectOfCall(const Event& event, const TraceState& state);

  PerThread<Thread> threads_;
  std::optional<Nanoseconds> lastSweep_;
  Nanoseconds withoutProgress_ = 0;
  bool activity_ = false;
  std::uint64_t sweepsWithActivity_ = 0;
};

}  // namespace hsareplay::trace
