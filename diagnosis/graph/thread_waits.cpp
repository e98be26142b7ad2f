// What threads wait for, in the runtime and on the host.
#include <fmt/core.h>

#include "diagnosis/graph/wait_graph.h"

namespace hsareplay::diagnosis {

void GraphBuilder::expand(const Thread* thread) {
  if (thread->host.wait == HostWait::OnlyInParent)
    return nobody(
        {"this process was forked, and that thread exists only in its parent", words_.originOfWait(*thread)});
  if (thread->idle)
    return end(Cause::Unsatisfiable, "the runtime", {"it sleeps, and nothing has woken it", Origin::Runtime});
  if (!isInRuntime(*thread)) return expandHostWait(*thread);

  const std::string call = words_.call(*thread);
  const auto needing = [&](const std::string& what) {
    return Why{call + what, Origin::Runtime,
               fmt::format("{} {}{}", capitalName(thread), words_.briefCall(*thread), what)};
  };
  if (thread->needsQueueLockOf)
    return edgeToThread(index_.thread(*thread->needsQueueLockOf),
                        needing(", and needs the intercept queue's lock"));
  if (thread->needsHandlerThread)
    return edgeToThread(index_.handlerThread(), needing(", which needs the handler thread"));

  // A wait of the program's own thread needs no comment.
  Why why{call, thread->origin};
  if (thread->origin != Origin::Program || thread->runsHandlers) why.remark = needing("").remark;
  expandSignalWaits(*thread, why);
  if (thread->queue != 0) expandQueueWait(*thread, why);
  if (hasEdges()) return;
  if (thread->host.wait != HostWait::None && thread->host.wait != HostWait::Kernel)
    return expandHostWait(*thread);
  if (!thread->inTool) return end(Cause::Unsatisfiable, "the runtime", {call, thread->origin});

  const std::string unfinished = ", which the tool has not finished with";
  if (!guessToolsHelpers(thread, {call + unfinished, Origin::Tool, needing(unfinished).remark}))
    end(Cause::Unsatisfiable, "the tool", {call + unfinished, Origin::Tool});
}

void GraphBuilder::expandSignalWaits(const Thread& thread, const Why& call) {
  // A loop of polls also looks at signals that have long completed.
  const auto isPending = [&](const HangSnapshot::Awaited& awaited) {
    const Signal* signal = index_.signal(awaited.signal);
    return signal == nullptr || signal->value > 0;
  };
  const bool somePending = thread.queue != 0 || std::ranges::any_of(thread.signals, isPending);
  const auto isMet = [&](const HangSnapshot::Awaited& awaited) { return index_.holds(awaited); };
  // In a wait for all of several signals, one met condition is no reason to wake.
  const bool shouldWake = !thread.call || describe(thread.call.function).role != Role::WaitAll ||
                          std::ranges::all_of(thread.signals, isMet);
  for (const HangSnapshot::Awaited& awaited : thread.signals) {
    if (thread.polls || !isMet(awaited)) {
      if (!thread.polls || !somePending || isPending(awaited)) edgeToSignal(awaited.signal, call);
    } else if (shouldWake && !thread.inTool) {
      end(Cause::Unsatisfiable, "the runtime",
          {fmt::format("{}; {} is as it should be, but the wake-up was lost", call.reason,
                       index_.signal(awaited.signal)->name),
           Origin::Runtime});
    }
  }
}

void GraphBuilder::expandQueueWait(const Thread& thread, const Why& call) {
  const std::string queue = nameOfQueue(thread.queue);
  if (const Work* head = index_.headOf(thread.queue)) {
    return edge(head, {call.reason + ", and needs room in the ring", call.origin,
                       fmt::format("{} {}, and needs room in the ring of {}", capitalName(&thread),
                                   words_.briefCall(thread), queue)});
  }
  nobody({fmt::format("{}, but {} has no packet left, so its read index will not move", call.reason, queue),
          call.origin});
}

void GraphBuilder::expandHostWait(const Thread& thread) {
  const Origin origin = words_.originOfWait(thread);
  std::string place = words_.placeOfWait(thread);
  if (thread.outer) place += fmt::format(", inside {}", describe(thread.outer.function).name);
  std::string where = place;
  if (thread.handler)
    where += fmt::format(", in a callback that was registered {}", words_.site(thread.handler));
  const auto doing = [&](const std::string& verb, const std::string& reason) {
    return Why{reason + where, origin,
               place.empty() ? "" : fmt::format("{} {}{}", capitalName(&thread), verb, place)};
  };

  if (thread.host.systemCall == HostThread::kDestroysCondition && thread.host.other) {
    return edgeToThread(index_.thread(*thread.host.other),
                        doing("is in pthread_cond_destroy",
                              "it is in pthread_cond_destroy, and that thread still waits on the condition"));
  }
  switch (thread.host.wait) {
    case HostWait::Join:
      return edgeToThread(thread.host.other ? index_.thread(*thread.host.other) : nullptr,
                          {"it waits for that thread to end" + where, origin});
    case HostWait::None:
    case HostWait::Sleep:
    case HostWait::Yield:
    case HostWait::Spin: {
      const Why why =
          doing("loops", fmt::format("it loops in the {}'s code, waiting for no HSA object", nameOf(origin)));
      if (guessHelpers(thread, why)) return;
      const bool quiet = snapshot_.work.empty() && snapshot_.handlers.empty();
      return end(Cause::Livelock, "nobody",
                 {why.reason, origin,
                  quiet ? "The device is idle and no handler is pending, so nothing more will come" : "",
                  // Stacks cannot tell a loop from a long sleep, or show that it has no deadline.
                  "", thread.terms.recordedTid != 0});
    }
    case HostWait::Unseen: {
      const Why why{.reason = "it makes no call of the runtime, and a trace does not show host locks" + where,
                    .origin = origin,
                    .inferred = true};
      if (!guessHelpers(thread, why) && !guessWork(thread, why))
        end(Cause::Unsatisfiable, "something outside HSA", why);
      return;
    }
    case HostWait::Kernel: {
      const Why why{fmt::format("it sleeps in the system call {}{}", thread.host.systemCall, where), origin};
      // The reader of a full pipe or socket is nearly always another process.
      if (thread.host.systemCall.starts_with("write") ||
          !guessThreads(why, [&](const Thread& one) { return &one != &thread && isStuck(one); }))
        end(Cause::Unsatisfiable, "the system", why);
      return;
    }
    default:
      edge(HostObject{&thread}, waitsForLock(thread)
                                    ? doing("wants the lock", "the thread wants to take that lock")
                                    : doing("waits", "the thread waits on that object"));
  }
}

void GraphBuilder::expand(HostObject object) {
  const Thread& waiter = *object.waiter;
  const Origin origin = words_.originOfWait(waiter);
  if (waiter.host.other) return expandHeldLock(waiter, *waiter.host.other);
  if (waitsForLock(waiter)) return nobody({"its holder has ended without releasing it", origin});
  if (guessHelpers(waiter, {"nothing else is left that could wake its waiters", origin})) return;
  const auto awake = std::ranges::find_if(snapshot_.threads, [&](const Thread& one) {
    const bool stirs =
        one.host.timed || isOneOf<HostWait::Sleep, HostWait::Yield, HostWait::Spin>(one.host.wait);
    return stirs && &one != &waiter && !one.idle && !isInRuntime(one) && !words_.isRuntimes(one);
  });
  if (awake == snapshot_.threads.end())
    return nobody({"no thread or handler is left that could wake its waiters", origin});
  nobody(
      {.reason = fmt::format("no thread or handler is left that could wake its waiters, unless {} still does",
                             words_.thread(awake->host.number)),
       .origin = origin,
       .inferred = true});
}

void GraphBuilder::expandHeldLock(const Thread& waiter, std::uint32_t holder) {
  const Origin origin = words_.originOfWait(waiter);
  const Thread* thread = index_.thread(holder);
  if (thread == &waiter) {
    return edge(thread, {"that very thread took it earlier, and has not released it", origin,
                         "It took that lock itself earlier, and has not released it"});
  }
  if (thread != nullptr && thread->idle && thread->host.wait != HostWait::OnlyInParent)
    return nobody({"a handler took it, and returned without releasing it", origin});

  Why why{"that thread holds the lock", origin};
  if (thread != nullptr && origin == Origin::Tool && words_.isOutsideTools(*thread)) {
    why.remark =
        capitalName(thread) +
        " holds that lock but is no longer in the tool, which seems to have returned without releasing it";
  }
  edgeToThread(thread, std::move(why));
}

}  // namespace hsareplay::diagnosis
