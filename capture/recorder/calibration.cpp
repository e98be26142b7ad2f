#include "capture/recorder/calibration.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <thread>

namespace hsareplay::capture {

using trace::RingClock;

Calibration::Calibration() {
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  if (source == "tsc") first_ = readBothClocks();
}

// The tightest of several, since any one of them may be interrupted.
Calibration::Readings Calibration::readBothClocks() {
  constexpr RingClock kTsc{.usesTsc = 1};
  Readings best;
  Word bestSpread = ~Word{0};
  for (int attempt = 0; attempt < 16; ++attempt) {
    const Word before = kTsc.ticks();
    const Nanoseconds time = RingClock::monotonic();
    const Word spread = kTsc.ticks() - before;
    if (spread < bestSpread) best = {before + spread / 2, time};
    bestSpread = std::min(bestSpread, spread);
  }
  return best;
}

RingClock Calibration::clock() const {
  if (!first_) return {};
  // Each reading is good to some 20 ns, which makes the rate good to 1 part in 100,000.
  constexpr Nanoseconds kLeastSpan = 3'000'000;
  const Nanoseconds passed = RingClock::monotonic() - first_->time;
  std::this_thread::sleep_for(std::chrono::nanoseconds(kLeastSpan - std::min(passed, kLeastSpan)));
  const Readings second = readBothClocks();
  return {.nanosecondsPerTick = static_cast<Word>(
              (static_cast<__uint128_t>(second.time - first_->time) << 32) / (second.ticks - first_->ticks)),
          .usesTsc = 1};
}

}  // namespace hsareplay::capture
