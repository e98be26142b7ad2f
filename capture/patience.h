// How long a program waits for its writer, which may have been stopped or may sit on a hung file system.
//
// Only the program's own waiting counts. A job that is suspended as a whole sees one long gap between two of
// its naps, and that counts as one nap.
#pragma once

#include <algorithm>
#include <utility>

#include "os/process/system_calls.h"
#include "os/types.h"

namespace hsareplay::capture {

class Patience {
 public:
  // Longer than a busy file server's pauses, and than the 2 s by which Slurm's SIGSTOP follows its SIGTSTP.
  // Much shorter than the timeouts of collectives.
  static constexpr Nanoseconds kLimit = 10'000'000'000;
  static constexpr Nanoseconds kLongestNap = 20'000'000;

  // Call it after each nap.
  void countNap() {
    const Nanoseconds now = realTime();
    waited_ += std::min(now - std::exchange(last_, now), 2 * kLongestNap);
  }
  Nanoseconds waited() const { return waited_; }
  bool isOver() const { return waited_ >= kLimit; }

 private:
  // The C library's clock is virtual in a seeded run, and the writer's work is not.
  static Nanoseconds realTime() { return kernel::readClock(CLOCK_MONOTONIC); }

  Nanoseconds last_ = realTime();
  Nanoseconds waited_ = 0;
};

}  // namespace hsareplay::capture
