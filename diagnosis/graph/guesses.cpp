// Host code can write any signal or notify any condition. These rules name the handlers and threads that
// plausibly would.
#include "diagnosis/graph/wait_graph.h"

namespace hsareplay::diagnosis {

bool GraphBuilder::guessHandlers(Why why, const HandlerTest& couldBe) {
  std::size_t added = 0;
  for (const Handler& handler : snapshot_.handlers) {
    if (!couldBe(handler)) continue;
    why.origin = handler.registered.origin;
    guess(&handler, why);
    if (++added == kMostCandidates) break;
  }
  return added > 0;
}

bool GraphBuilder::guessThreads(const Why& why, const ThreadTest& couldBe) {
  std::size_t added = 0;
  // The program mostly waits for the program's threads, and a tool for the tool's.
  for (const bool own : {true, false}) {
    for (const Thread& thread : snapshot_.threads) {
      if (added == kMostCandidates || (words_.originOfWait(thread) == why.origin) != own || !couldBe(thread))
        continue;
      guess(&thread, why);
      ++added;
    }
  }
  return added > 0;
}

// A handler that is due and cannot run is a likelier cause than one that is only registered.
bool GraphBuilder::guessDueHandlers(const Why& why) {
  const auto isDue = [&](const Handler& handler) { return index_.isDue(handler); };
  return guessHandlers(
             why, [&](const Handler& one) { return one.registered.origin == why.origin && isDue(one); }) ||
         guessHandlers(why, isDue);
}

bool GraphBuilder::awaitsDevice(const Thread& thread) const {
  return (thread.queue != 0 && index_.headOf(thread.queue) != nullptr) ||
         std::ranges::any_of(thread.signals,
                             [&](const HangSnapshot::Awaited& one) { return index_.hasWork(one.signal); });
}

// Whether the thread waits for something definite. One that polls a signal may only be waiting for work.
bool GraphBuilder::isStuck(const Thread& thread) const {
  if (thread.idle) return false;
  if (!isInRuntime(thread)) return waitsForLock(thread) || thread.runsHandlers;
  return !thread.polls || awaitsDevice(thread);
}

bool GraphBuilder::guessHelpers(const Thread& waiter, const Why& why) {
  const auto isLost = [](const Thread& one) {
    return one.host.wait == HostWait::OnlyInParent && !one.runsHandlers;
  };
  const auto isPending = [&](const Handler& handler, bool withWork) {
    return handler.registered.origin == why.origin && index_.hasWork(handler.awaited.signal) == withWork;
  };
  // No handler runs before the one that waits has returned.
  const bool handlersRun = !waiter.runsHandlers;
  if (guessThreads(why, isLost) || guessDueHandlers(why)) return true;
  if (handlersRun && guessHandlers(why, [&](const Handler& one) { return isPending(one, true); }))
    return true;
  if (guessThreads(why, [&](const Thread& one) { return &one != &waiter && isStuck(one); })) return true;
  // An idle worker of a tool waits in the library that started it.
  const auto waitsInToolsCallback = [&](const Thread& one) {
    return why.origin == Origin::Tool && words_.waitsInCallbackOfTool(one);
  };
  if (waitsInToolsCallback(waiter)) return false;
  return guessThreads(why, waitsInToolsCallback) ||
         (handlersRun && guessHandlers(why, [&](const Handler& one) { return isPending(one, false); }));
}

// A thread that waits outside HSA may be watching memory that unfinished work would write. A callback is
// likelier to be what such work waits for.
bool GraphBuilder::guessWork(const Thread& waiter, const Why& why) {
  if (waiter.runsHandlers) return false;
  std::size_t added = 0;
  for (const Work& work : snapshot_.work) {
    if (added == kMostCandidates || index_.headOf(work.queue, work.engine) != &work) continue;
    guess(&work, why);
    ++added;
  }
  return added > 0;
}

// For a call or packet that a tool has not finished with, when the reason is unknown.
bool GraphBuilder::guessToolsHelpers(const Thread* waiter, const Why& why) {
  const auto isTools = [](const Handler& handler) { return handler.registered.origin == Origin::Tool; };
  const auto isStuckInTool = [&](const Thread& thread) {
    return &thread != waiter && !thread.inTool && isStuck(thread) &&
           words_.originOfWait(thread) == Origin::Tool;
  };
  return guessHandlers(why, [&](const Handler& one) { return isTools(one) && index_.isDue(one); }) ||
         guessThreads(why, isStuckInTool) || guessHandlers(why, [&](const Handler& one) {
           return isTools(one) && index_.hasWork(one.awaited.signal);
         });
}

}  // namespace hsareplay::diagnosis
