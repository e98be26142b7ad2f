#include "capture/recorder/dead_ends.h"

#include <algorithm>

#include "trace/format/host_details.h"

namespace hsareplay::capture {
namespace {

bool cannotHelp(const JudgedThread& thread, const JudgedProcess& process) {
  if (!thread.stack->timed || thread.isIdleInRuntime || thread.awaitsCallback) return true;
  if (thread.mayHaveInput || thread.stack->wait == fb::Wait::SystemCall) return false;
  // The GPU has left work undone, which is as much as a wait in HSA shows.
  if (process.hasQueuedCallback) return thread.returnsToItsWait || thread.stateRecurs;
  // The C library counts a condition's waits on the stack.
  return thread.returnsToItsWait && (!thread.stateChanges || thread.stack->wait == fb::Wait::Condition);
}

}  // namespace

bool isDeadEnd(const fb::StacksT& stacks, std::span<const JudgedThread> threads,
               const JudgedProcess& process) {
  const auto endOfChain = [&](const JudgedThread* thread) {
    const auto end =
        std::ranges::find(threads, trace::endOfHolders(stacks, *thread->stack), &JudgedThread::stack);
    return end != threads.end() ? &*end : nullptr;
  };
  const auto isDeadlocked = [&](const JudgedThread& one) {
    if (!one.isProgram) return false;
    const JudgedThread* end = endOfChain(&one);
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
  const JudgedThread* awaited = endOfChain(&*first);
  if (awaited == nullptr) return false;
  const bool mayTimerHelp =
      process.hasTimerSignals && std::ranges::none_of(threads, [](const JudgedThread& one) {
        return !one.stack->timed && one.returnsToItsWait;
      });
  const bool awaitsRequest = process.catchesRequests && awaited->stack->wait == fb::Wait::Semaphore;
  const bool isHeldUp =
      process.hasQueuedCallback || awaited->awaitsCallback || (!awaited->stack->timed && !awaitsRequest);
  return isHeldUp && !mayTimerHelp &&
         std::ranges::all_of(threads, [&](const JudgedThread& one) { return cannotHelp(one, process); });
}

}  // namespace hsareplay::capture
