// What one pass over a trace tells: its counts, how it ends, and whether the program was stuck by then.
#pragma once

#include "trace/format/machine.h"
#include "trace/format/nested_events.h"
#include "trace/state/gaps.h"
#include "trace/state/progress.h"

namespace hsareplay::trace {

// A call that had not returned when the trace ended, or a poll that its thread was still repeating.
struct CallInFlight {
  OpenCall call;
  std::optional<Word> pollResult;
  bool isIdle = false;  // HIP has a thread of its own that waits in HSA for as long as the program runs.
};

struct Summary {
  // A trace that merely stops shows no hang. A hang needs sweeps that cover this long without progress.
  static constexpr Nanoseconds kStuckAfter = 1'000'000'000;

  std::uint32_t formatVersion = 0;
  fb::HeaderT header;
  std::optional<fb::EndingT> ending;  // Empty if the tail is cut off.
  bool complete = false;              // The program reached its end, and the trace holds all of it.
  Machine machine;
  TraceState state;

  std::uint64_t events = 0;
  std::uint64_t threads = 0;
  std::uint64_t calls = 0;
  std::uint64_t packets = 0;
  std::uint64_t missedPackets = 0;
  std::uint64_t dispatches = 0;
  std::uint64_t copies = 0;
  std::map<std::string, std::uint64_t> dispatchesByKernel;
  std::uint64_t foldedQueries = 0;  // Not among the calls.
  Nanoseconds duration = 0;
  Gaps gaps;
  std::vector<std::string> systemEvents;  // The first few GPU resets and memory errors, as sentences.

  std::vector<CallInFlight> inFlight;
  std::vector<EventId> openCallbacks;
  Nanoseconds withoutProgress = 0;  // The time at the end that sweeps cover.

  std::uint64_t spans = 0;
  bool hasNames = false;  // Of the program's functions, files or ranges.
  // The recorder's last look at the threads, if nothing has progressed since.
  std::optional<fb::StacksT> stacks;

  bool active = false;       // Tools or the runtime kept busy meanwhile.
  bool hasLowerTap = false;  // A tool was recorded too.

  bool waitsInHsa() const { return !std::ranges::all_of(inFlight, &CallInFlight::isIdle); }
  bool isStuck() const {
    const bool timedOut = ending && ending->reason == fb::Reason::TimedOut;
    return !complete &&
           ((stacks && stacks->stuck) || ((waitsInHsa() || timedOut) && withoutProgress >= kStuckAfter));
  }
  // The time at the end without progress, by sweeps or by the recorder's clock.
  Nanoseconds silence() const { return std::max(withoutProgress, stacks ? stacks->silence : 0); }
};

class Summarizer {
 public:
  explicit Summarizer(const TraceSource& source, Tracking tracking = Tracking::Objects)
      : reader_(source), stacks_(reader_) {
    summary_.state = TraceState(tracking);
  }

  const fb::HeaderT& header() const { return reader_.header(); }

  // The state has observed the event that next() gave last.
  const TraceState& state() const { return summary_.state; }

  // For a caller that wants the events of the same pass. Empty at the end.
  [[gnu::always_inline]] std::optional<NestedEvent> next() {
    std::optional<NestedEvent> nested = stacks_.next();
    if (nested) observe(*nested);
    return nested;
  }

  // Reads whatever is left.
  Summary finish() &&;

 private:
  // The polls of a thread since it last did anything else, by function and object.
  struct Poll {
    OpenCall call;
    Word result = 0;
    Word times = 0;
    Nanoseconds lastTime = 0;
  };
  struct Thread {
    bool called = false;
    std::uint32_t tid = 0;
    std::vector<Poll> polls;
    std::size_t pollCount = 0;  // The rest are kept for their buffers.
  };

  void observe(const NestedEvent& nested);
  void observeCall(const NestedEvent& nested);
  void observePacket(const Event& event);
  void observeDetail(const Event& event);
  void observeStacks(fb::StacksT stacks);
  static Poll* findPoll(Thread& thread, FunctionId function, Word object);
  void addTrailingPolls();
  void markIdleWaits();

  TraceReader reader_;
  NestedEventReader stacks_;
  Summary summary_;
  PerThread<Thread> threads_;
  ProgressMeter meter_;
  bool exiting_ = false;
  // Emptied whenever code is loaded, which may reuse an address.
  std::unordered_map<Word, std::uint64_t*> countByKernelObject_;
  std::pair<Word, std::uint64_t*> lastKernel_{};
};

inline Summary summarize(const TraceSource& source) { return Summarizer(source).finish(); }

}  // namespace hsareplay::trace
