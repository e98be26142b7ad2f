// How a search tells quickly which schedules are fine: the command starts once and stops before it has done
// anything, and each schedule is a fork of it. It explains nothing. What fails is run again from the start.
#pragma once

#include <atomic>

#include "protocol/schedule.h"

namespace hsareplay::protocol {

// It lies in the run's file. The two sides take turns by `phase`, a futex.
struct ForkServerState {
  enum Phase : std::uint32_t { Off, Wanted, Ready, Running, Declined };

  std::atomic<std::uint32_t> phase{Off};
  std::int32_t supervisor = 0;  // Only its own child may serve.
  std::uint64_t seed = 0;
  Strategy strategy = Strategy::Random;

  int waitStatus = 0;
  std::atomic<bool> hasFinding{false};
  std::atomic<bool> lostControl{false};
};

}  // namespace hsareplay::protocol
