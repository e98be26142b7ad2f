// How long a thread of the program may be held for one kind of event.
//
// The event may depend on the very thread that is held, as a kernel does that waits for the host. So every
// wait has a limit, and a limit that was reached becomes shorter.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

namespace hsareplay::capture {

class HoldLimit {
 public:
  using Clock = std::chrono::steady_clock;
  // A launch may wait twice, and the two together stay below the second of silence that suggests a hang.
  static constexpr Clock::duration kLongest = std::chrono::milliseconds(400);
  static constexpr Clock::duration kShortest = std::chrono::milliseconds(1);

  // Returns whether the condition came true.
  template <class Condition>
  bool waitUntil(Condition isMet, Clock::duration atMost = kLongest) {
    // A short kernel ends sooner than a sleep does.
    constexpr auto kYieldingTime = std::chrono::microseconds(500);
    constexpr auto kPause = std::chrono::microseconds(50);
    if (isMet()) return true;
    const Clock::duration limit = limit_;
    const Clock::time_point start = Clock::now();
    do {
      const Clock::duration waited = Clock::now() - start;
      if (waited > std::min(limit, atMost)) {
        if (limit <= atMost) limit_ = std::max(limit / 4, kShortest);
        return false;
      }
      if (waited < kYieldingTime) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::max<Clock::duration>(kPause, waited / 16));
      }
    } while (!isMet());
    limit_ = std::min(limit * 2, kLongest);
    return true;
  }

 private:
  std::atomic<Clock::duration> limit_ = kLongest;
};

}  // namespace hsareplay::capture
