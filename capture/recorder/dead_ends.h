// Judges from a silent process's threads whether anything could still end its silence.
//
// Healthy jobs are often silent: they compute, read files or wait for other ranks. So a thread that runs, or
// that waits for a descriptor or another process, speaks against a hang. So does a thread that wakes on a
// timer, until it is seen to go back to the same wait without having counted or read anything.
#pragma once

#include "trace/format/detail.h"

namespace hsareplay::capture {

struct JudgedThread {
  const fb::ThreadStackT* stack = nullptr;
  bool isMain = false;
  bool isProgram = false;        // It is the main thread, it has called HSA, or it is in a callback.
  bool isIdleInRuntime = false;  // ROCr, HIP or hsareplay started it, and it runs none of the program's code.
  // It reads, works inside HIP, runs Python, whose state is not on the stack, or may poll a child.
  bool mayHaveInput = false;
  bool isIdleHandlerThread = false;
  bool awaitsCallback = false;    // In HIP or in hsa_shut_down, where no sweep shows the wait.
  bool returnsToItsWait = false;  // Since the last look it has woken, done little and gone back.
  bool stateRecurs = false;       // Since the last look it has run, and its stack differs only in clocks.
  bool stateChanges = false;      // Its stack differs in more. If it could not be read, neither is set.
};

struct JudgedProcess {
  bool hasTimerSignals = false;  // A signal's handler may end a wait.
  bool catchesRequests = false;  // It has a handler for a signal that users send, which may post a semaphore.
  bool hasQueuedCallback = false;  // A thread that only repeats itself may be polling for its effect.
};

// `threads` has an entry for each of the stacks.
bool isDeadEnd(const fb::StacksT& stacks, std::span<const JudgedThread> threads,
               const JudgedProcess& process);

}  // namespace hsareplay::capture
