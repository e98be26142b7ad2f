// Watches the member that has the turn, from a member that waits for it.
//
// A process can end, or execute a program that lacks the scheduler, without a word. And a process with one
// thread has no watchdog of its own (watchdog.h), since a second thread would change what it may do.
#pragma once

#include <functional>
#include <string>

#include "mock_hsa/scheduler/job/job_state.h"

namespace hsareplay::mock {

// A zombie has ended once all of its threads have, because only then are its descriptors closed.
bool hasEnded(pid_t process);
void awaitEnd(pid_t process, Nanoseconds limit);
// Returns when each thread but the caller has been seen asleep, and so has handled the signals sent before.
void awaitSleepOfThreads(pid_t process);
// Whether some thread runs, or could.
bool hasRunningThread(pid_t process);

class TurnWatch {
 public:
  // The holder's end is noticed this late.
  static constexpr Nanoseconds kInterval = 1'000'000;

  struct Finding {
    enum Kind : std::uint8_t { Fine, Ended, Astray } kind = Fine;
    std::string why{};
  };

  // `othersCouldRun` is told whether to count the members that would first have to look at their waits.
  Finding look(JobState::Run& run, const Member& holder, const std::function<bool(bool)>& othersCouldRun);

 private:
  std::array<Word, 3> watched_{};  // The holder's id, lease and ticks.
  std::uint32_t checks_ = 0;
  std::uint32_t checksAsleep_ = 0;
  Nanoseconds firstCpuTime_ = 0;
};

}  // namespace hsareplay::mock
