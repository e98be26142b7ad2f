// Tells a loop that waits from one that counts or computes: only the first comes back to the same state.
//
// A state is a hash of a thread's registers and of the nearest part of its stack. Readings of a clock are
// left out, so that a poll which looks at the time still recurs.
#pragma once

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <optional>

#include "os/process/state_hash.h"

namespace hsareplay::mock {

// The calling thread's state as it will be on return to `caller`. Nothing if no frame returns there.
std::optional<Word> stateOfCaller(Word caller, const Clocks& clocks);
// The state in which a signal has found the calling thread. Async-signal-safe.
std::optional<Word> stateInContext(const ucontext_t& context, const Clocks& clocks);
// The state of another thread that sleeps, on `futex` unless that is 0. The registers that it has not saved
// on its stack are unknown.
std::optional<Word> stateOfSleeper(Word stackPointer, Word futex, const Clocks& clocks);
// The start of the executable's own variables, where a loop may keep its count too.
Word stateOfGlobals(const Clocks& clocks);

// The latest states of one thread.
template <std::size_t Size>
class StateHistory {
 public:
  // An unknown state is always new.
  bool contains(std::optional<Word> state) const { return state && std::ranges::count(states_, *state) > 0; }
  // Returns whether the thread has been in this state before.
  bool add(std::optional<Word> state) {
    if (contains(state)) return true;
    states_[distinct_++ % Size] = state.value_or(0);
    return false;
  }
  std::size_t distinct() const { return distinct_; }

 private:
  std::array<Word, Size> states_{};
  std::size_t distinct_ = 0;
};

}  // namespace hsareplay::mock
