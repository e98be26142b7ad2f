// What could end a wait, apart from the process's own threads: a timer, a POSIX signal or another process.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "os/types.h"

namespace hsareplay::mock {

bool hasLivingChildren();
// Whether the program handles a signal that processes send to each other. SIGINT does not count, because
// every Python program handles it.
bool expectsSignal();
// Whether a handler of a timer's signal would make a wait fail with EINTR.
bool timersInterruptWaits();
bool aTimerExpiresWithin(Nanoseconds length);
// The standard streams do not count.
bool hasSockets();

// The memory that another process can write, without hsareplay's own files.
class SharedMemory {
 public:
  SharedMemory();

  bool isEmpty() const { return ranges_.empty(); }
  bool contains(Word address) const { return rangeOf(address) != nullptr; }
  // Whether the memory is a file that any process could still open.
  bool isNamed(Word address) const { return contains(address) && rangeOf(address)->isNamed; }
  bool hasNamed() const { return std::ranges::any_of(ranges_, &Range::isNamed); }
  // Whether the process has exported or attached memory or a signal of the runtime's.
  bool hasGpuObjects() const { return hasGpuObjects_; }

 private:
  struct Range {
    Word first;
    Word last;
    bool isNamed;
  };

  const Range* rangeOf(Word address) const;

  std::vector<Range> ranges_;
  bool hasGpuObjects_ = false;
};

// The time that a stalled process gets for its timers. A timer counts until the process has gone back to its
// waits after several of its signals. One whose signal would only end the process does not count.
class TimerAllowance {
 public:
  // Whether a timer has been set at any time in this stall.
  bool sawTimer() const { return expiries_ > 0; }
  // `now` is in real time.
  bool isLeft(Nanoseconds now);

 private:
  Nanoseconds end_ = 0;
  unsigned expiries_ = 0;
};

}  // namespace hsareplay::mock
