// Finds the rate of the rings' clock, from the time that passes between its construction and its first use.
#pragma once

#include <optional>

#include "trace/ring/ring_layout.h"

namespace hsareplay::capture {

class Calibration {
 public:
  Calibration();

  // The TSC, if the kernel trusts it to agree between processors. Waits until a few milliseconds have passed.
  trace::RingClock clock() const;

 private:
  struct Readings {
    Word ticks = 0;
    Nanoseconds time = 0;
  };

  static Readings readBothClocks();

  std::optional<Readings> first_;
};

}  // namespace hsareplay::capture
