#include "capture/recorder/dead_ends.h"

#include <algorithm>

namespace hsareplay::capture {
namespace {

bool waitsForItsHolder(const JudgedThread& thread) {
  return thread.stack->holder != 0 && !thread.stack->timed;
}

// The thread at the end of a chain of locks and joins. Null if the chain is a cycle, or ends at a holder that
// is gone.
const JudgedThread* endOfChain(const JudgedThread* thread, std::span<const JudgedThread> threads) {
  for (std::size_t steps = 0; waitsForItsHolder(*thread); ++steps) {
    const auto holder = std::ranges::find(threads, thread->stack->holder,
                                          [](const JudgedThread& one) { return one.stack->tid; });
    if (holder == threads.end() || steps == threads.size()) return nullptr;
    thread = &*holder;
  }
  return thread;
}

bool cannotHelp(const JudgedThread& thread) {
  if (!thread.stack->timed || thread.isIdleInRuntime || thread.awaitsCallbackInHip) return true;
  // The C library counts a condition's waits on the stack, so such a thread's state never recurs.
  const bool repeatsItself = thread.stateRecurs || thread.stack->wait == fb::Wait::Condition;
  return thread.returnsToItsWait && repeatsItself && !thread.mayHaveInput &&
         thread.stack->wait != fb::Wait::SystemCall;
}

}  // namespace

bool isDeadEnd(std::span<const JudgedThread> threads, const JudgedProcess& process) {
  const auto isDeadlocked = [&](const JudgedThread& one) {
    if (!one.isProgram) return false;
    const JudgedThread* end = endOfChain(&one, threads);
    // A callback has returned without releasing the lock.
    return end == nullptr || (end != &one && end->isIdleHandlerThread);
  };
  if (std::ranges::any_of(threads, isDeadlocked)) return true;
  // Elsewhere, such a loop may well be waiting for another process.
  const auto loopsInHandler = [](const JudgedThread& one) {
    return one.stack->phase != fb::Phase::None && one.stateRecurs && one.stack->wait != fb::Wait::SystemCall;
  };
  if (std::ranges::any_of(threads, loopsInHandler)) return true;

  auto first = std::ranges::find_if(threads, &JudgedThread::isMain);
  if (first == threads.end()) first = std::ranges::find_if(threads, &JudgedThread::isProgram);
  if (first == threads.end()) return false;
  const JudgedThread& awaited = *endOfChain(&*first, threads);
  const bool maySignalHelp =
      process.hasTimerSignals && std::ranges::none_of(threads, [](const JudgedThread& one) {
        return !one.stack->timed && one.returnsToItsWait;
      });
  return (!awaited.stack->timed || process.hasQueuedCallback) && !maySignalHelp &&
         std::ranges::all_of(threads, cannotHelp);
}

}  // namespace hsareplay::capture
