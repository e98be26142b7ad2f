// What the mock knows of a thread: whose code it runs, and what it waits for or polls.
#pragma once

#include <algorithm>
#include <utility>

#include "mock_hsa/scheduler/scheduler.h"

namespace hsareplay::mock {

using protocol::CallSite;
using trace::Origin;

struct ThreadRecord {
  struct Poll {
    protocol::HangSnapshot::Awaited awaited;  // Of a queue's read index, if `ofQueue`.
    bool ofQueue = false;
    Nanoseconds time = 0;
    CallSite site;
  };

  // A loop over more objects than this is known by its last ones.
  static constexpr std::size_t kMostPolls = 16;

  void notePoll(const protocol::HangSnapshot::Awaited& awaited, bool ofQueue, Nanoseconds now) {
    auto place =
        std::ranges::find(polls, awaited.signal, [](const Poll& poll) { return poll.awaited.signal; });
    if (place == polls.end())
      place = polls.size() < kMostPolls ? polls.emplace(polls.end())
                                        : std::ranges::min_element(polls, {}, &Poll::time);
    *place = {awaited, ofQueue, now, call};
  }

  CallSite call;                    // The innermost HSA call that the thread is in.
  Origin origin = Origin::Program;  // The default origin of the thread's calls.
  CallSite handler;                 // The registration of the callback that it is in.
  bool repeatsTrace = false;        // Its latest call is a recorded one, and not a live program's or tool's.
  Word givenCompletion = 0;  // Of the copy that it submits: the signal that the program gave to a tool.
  std::string range;         // The roctx range of its latest wait or store.
  bool runsHandlers = false;
  bool sleepsBetweenHandlers = false;

  std::vector<protocol::HangSnapshot::Awaited> awaited;  // While it is blocked in a wait.
  Word needsRoomIn = 0;
  bool needsHandlerThread = false;
  std::optional<std::uint32_t> needsQueueLockOf;
  std::vector<Poll> polls;
  std::optional<Word> indexAtFailedSwap;  // If its latest compare-and-swap of a write index failed.

  // The ring slots that the thread reserved last.
  struct {
    Word queue = 0;
    Word first = 0;
    Word end = 0;
    CallSite site;
  } reservation;
};

// Gives a variable another value until the end of the scope, even if a callback's exception ends the scope.
template <class T>
class ScopedValue {
 public:
  ScopedValue(T& variable, const T& value) : variable_(variable), outer_(std::exchange(variable, value)) {}
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;
  ~ScopedValue() { variable_ = outer_; }

 private:
  T& variable_;
  T outer_;
};

}  // namespace hsareplay::mock
