// How a search tells quickly which schedules are fine: the command starts once and stops before it has done
// anything, and each schedule is a fork of it. A fork only passes or fails. A schedule that fails is run
// again from the start, to be explained.
#pragma once

#include <atomic>

#include "protocol/schedule.h"

namespace hsareplay::protocol {

// It lies in the run file. The two sides take turns by `phase`, a futex.
struct ForkServerState {
  enum Phase : std::uint32_t { Off, Wanted, Ready, Running, Declined };

  std::atomic<std::uint32_t> phase{Off};
  std::atomic<std::int32_t> server{
      0};  // The command's process id, once it is known. No other process serves.
  std::uint64_t seed = 0;
  Strategy strategy = Strategy::Random;

  int waitStatus = 0;
  std::atomic<bool> hasFinding{false};
  std::atomic<bool> lostControl{false};
};

}  // namespace hsareplay::protocol
