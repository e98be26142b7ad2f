// Which processes wait for which: in RCCL's calls, on shared signals and memory, and for children.
//
// Those that wait for one thing share one entry, so that a job of N ranks does not have N squared waits.
#pragma once

#include "diagnosis/job/communicators.h"

namespace hsareplay::diagnosis {

struct ProcessWait {
  Processes waiters{};
  Processes awaited{};
  std::string what{};  // "ncclAllReduce(1024 x float32, sum) at model.hip:41", "a shared signal"
  bool isInferred = false;
  // Of a wait in RCCL.
  const CollectiveCall* call = nullptr;
  const Communicators::Communicator* communicator = nullptr;
  Communicators::Members members{};  // That wait.
  Communicators::Absence absence{};
};

std::vector<ProcessWait> waitsBetweenProcesses(const Job& job, const Communicators& communicators);

// Waits of which each leads to a waiter of the next, and the last to one of the first. Empty if there are
// none.
std::vector<const ProcessWait*> findCycle(const Job& job, std::span<const ProcessWait> waits);

}  // namespace hsareplay::diagnosis
