// Who would change a signal, and what keeps a handler from running.
#include <fmt/core.h>

#include "diagnosis/graph/wait_graph.h"

namespace hsareplay::diagnosis {
namespace {

// Some tools follow a packet by adding one to its signal, and taking that off again later.
bool wasRaisedByTool(const protocol::HangSnapshot::Signal& signal) {
  return signal.written && signal.written.origin == trace::Origin::Tool &&
         describe(signal.written.function).name.starts_with("hsa_signal_add_");
}

// Work cannot release itself. Its signal may be a dependency too, and someone else has to change it first.
bool needsOwnSignal(const protocol::HangSnapshot::Work& work, Word signal) {
  return std::ranges::count(work.blockers, signal) > 0;
}

}  // namespace

std::string GraphBuilder::historyOf(const Signal& signal) const {
  std::string text = signal.created ? "; it was created " + words_.site(signal.created) : "";
  if (signal.completedSince && wasRaisedByTool(signal)) text += ", raised " + words_.site(signal.written);
  if (signal.completedSince) return text + ", and last written by the device";
  if (!signal.written && signal.created && !sharedKeysOf(snapshot_, signal).empty())
    return text + ", and never written by this process";
  return text + (signal.written   ? ", and last written " + words_.site(signal.written)
                 : signal.created ? ", and never written"
                                  : "");
}

void GraphBuilder::expand(const Signal* signal) {
  const std::string state =
      signal->alive ? fmt::format("its value is {}", signal->value) : "it has been destroyed";
  const std::string history = historyOf(*signal);
  const auto because = [&](const char* clause, Origin origin) {
    return Why{state + clause, origin, {}, history};
  };
  for (const Work* work : index_.producersOf(signal->handle)) {
    if (needsOwnSignal(*work, signal->handle)) continue;
    edge(work, because(", and that work would decrement the signal",
                       work->label.rewritten ? Origin::Tool : work->label.origin));
  }
  for (const Work* work : index_.rewritesOf(signal->handle)) {
    if (needsOwnSignal(*work, signal->handle)) continue;
    edge(work, because(", and the tool, which took the signal out of that packet, passes the completion on",
                       Origin::Tool));
  }
  if (hasEdges() || edgesToWritersOf(*signal, because("", Origin::Program)) ||
      followCallback(*signal, because(", and the callback that runs on it counts it down", Origin::Program)))
    return;

  if (!sharedKeysOf(snapshot_, *signal).empty())
    return end(
        Cause::Unsatisfiable, kAnotherProcess,
        because(", it is shared, and no packet or copy of this process will change it", Origin::Program));
  const Origin origin = wasRaisedByTool(*signal) ? Origin::Tool : signal->created.origin;
  const Why hostOnly = because(", and only the host can change it", origin);
  if (signal->alive &&
      (origin == Origin::Tool ? guessToolsWriter(*signal, hostOnly) : guessProgramsWriter(*signal, hostOnly)))
    return;
  const auto couldWrite = [&](const Thread& thread) {
    const bool isWaiter =
        std::ranges::count(thread.signals, signal->handle, &HangSnapshot::Awaited::signal) > 0;
    const bool wroteIt = signal->written && signal->written.thread == thread.host.number &&
                         Subject(&thread) != discovered_.front().first;
    const bool midHandler = thread.runsHandlers && (thread.handler || thread.host.wait == HostWait::Unseen);
    return !thread.idle && !isWaiter &&
           (waitsForLock(thread) || midHandler || (wroteIt && isInRuntime(thread)));
  };
  if (!signal->alive || !guessThreads(hostOnly, couldWrite))
    nobody({state + ", and no packet, copy or handler will change it", origin, remarkOnUnwritten(*signal),
            history});
}

// HIP runs a stream's callback as the handler of a signal that starts at 2. A packet takes the signal to 1,
// and the handler takes it to 0 once the callback has returned. Of any other such handler, that is a guess.
bool GraphBuilder::followCallback(const Signal& signal, Why why) {
  const auto countsDown = [&](const Handler& handler) {
    return handler.awaited.signal == signal.handle && handler.registered.origin == Origin::Program &&
           signal.alive && signal.value == 1 && index_.isDue(handler);
  };
  const Thread* thread = index_.handlerThread();
  const auto isInHip = [](const Frame& frame) { return isHipModule(frame.module); };
  const auto isHips = [&](const Handler& handler) {
    return handler.registered.span || isInHip(words_.frameOf(handler.registered));
  };
  if (const std::optional<Handler>& running = snapshot_.runningHandler;
      running && thread != nullptr && countsDown(*running)) {
    why.inferred = !isHips(*running) && std::ranges::none_of(words_.backtrace(thread->host.number), isInHip);
    edge(thread, std::move(why));
  } else if (const auto due = std::ranges::find_if(snapshot_.handlers, countsDown);
             due != snapshot_.handlers.end()) {
    why.inferred = !isHips(*due);
    edge(&*due, std::move(why));
  }
  return hasEdges();
}

bool GraphBuilder::guessToolsWriter(const Signal& signal, const Why& why) {
  if (guessDueHandlers({why.reason, why.origin, remarkOnGate(signal, nullptr), why.history})) return true;
  // A tool that serialises kernels holds each behind a barrier (a gate), and opens the next gate when a
  // kernel completes. Only a kernel that is past its own gate can complete.
  const auto isFree = [&](const Handler& handler) {
    const Word trigger = handler.awaited.signal;
    return handler.registered.origin == Origin::Tool && trigger != signal.handle && index_.hasWork(trigger) &&
           !index_.isBehindToolsGate(trigger);
  };
  std::size_t added = 0;
  for (const bool afterKernel : {true, false}) {
    for (const Handler& handler : snapshot_.handlers) {
      if (added == kMostCandidates || !isFree(handler)) continue;
      if ((index_.kernelBefore(handler.awaited.signal) != nullptr) != afterKernel) continue;
      guess(&handler, {why.reason, Origin::Tool, remarkOnGate(signal, &handler), why.history});
      ++added;
    }
    if (added > 0) return true;
  }
  // A tool may wait for its kernels on a thread of its own, in place of handlers.
  return guessThreads(why, [&](const Thread& thread) {
    return thread.origin == Origin::Tool &&
           std::ranges::any_of(thread.signals, [&](const HangSnapshot::Awaited& one) {
             return index_.hasWork(one.signal) && !index_.isBehindToolsGate(one.signal);
           });
  });
}

bool GraphBuilder::guessProgramsWriter(const Signal& signal, const Why& why) {
  if (guessDueHandlers(why)) return true;
  // A thread that sets a signal up tends to be the one to release it, once the work that it waits for is
  // done. If that work needs the signal, the program has simply left it shut.
  const std::set<Word> later = index_.signalsAfter(signal.handle);
  const auto isOwner = [&](const Thread& thread) {
    const auto did = [&](const protocol::CallSite& site) {
      return site && site.thread == thread.host.number;
    };
    return (did(signal.created) || did(signal.written)) && thread.queue == 0 && awaitsDevice(thread) &&
           std::ranges::none_of(thread.signals,
                                [&](const HangSnapshot::Awaited& one) { return later.contains(one.signal); });
  };
  const std::string remark =
      signal.name + " is presumably for the program to change, once its own wait is over";
  const bool hasOwner = guessThreads({why.reason, why.origin, remark, why.history}, isOwner);
  const bool hasHandler = guessHandlers(why, [&](const Handler& handler) {
    return handler.registered.origin == why.origin && !later.contains(handler.awaited.signal);
  });
  return hasOwner || hasHandler;
}

std::string GraphBuilder::remarkOnGate(const Signal& gate, const Handler* opener) const {
  const Work* held = index_.kernelHeldBy(gate.handle);
  if (held == nullptr) return {};
  const Work* awaited = opener != nullptr ? index_.kernelBefore(opener->awaited.signal) : nullptr;
  if (awaited == nullptr)
    return fmt::format("The tool holds {} back with a barrier on {}", name(held), gate.name);
  return fmt::format("The tool holds {} back, presumably until {} has ended", name(held), name(awaited));
}

std::string GraphBuilder::remarkOnUnwritten(const Signal& signal) const {
  if (!signal.alive) return {};
  if (const std::vector<const Work*> producers = index_.producersOf(signal.handle); !producers.empty())
    return fmt::format("{} would decrement {}, but waits for that signal first", name(producers.front()),
                       signal.name);
  if (wasRaisedByTool(signal))
    return fmt::format("The tool added to {}{}, and has not taken that off again", signal.name,
                       words_.placeOf(signal.written));
  const std::string gate = signal.created.origin == Origin::Tool ? remarkOnGate(signal, nullptr) : "";
  if (!gate.empty()) return gate + ", and nothing is left that would open it";

  bool ownWait = false;
  for (const Thread& thread : snapshot_.threads) {
    for (const HangSnapshot::Awaited& awaited : thread.signals) {
      if (awaited.signal != signal.handle) continue;
      if (!thread.polls && awaited.condition == Condition::Equal && signal.value < awaited.operand &&
          (signal.completedSince || signal.written))
        return fmt::format("{} waits for exactly {}, and the value is already below that",
                           capitalName(&thread), awaited.operand);
      ownWait = ownWait || thread.host.number == signal.created.thread;
    }
  }
  if (signal.completedSince)
    return fmt::format("All the work that named {} has completed, which was not enough", signal.name);
  if (!signal.created || signal.written) return {};
  const std::string place = words_.placeOf(signal.created);
  if (signal.created.origin == Origin::Program && ownWait)
    return fmt::format("The waiting thread created it itself{}, and has submitted nothing that completes it",
                       place);
  return fmt::format("The {} created {}{}, and has given it to no packet or copy to complete",
                     nameOf(signal.created.origin), signal.name, place);
}

void GraphBuilder::expand(const Handler* handler) {
  const std::string registered = "; it was registered " + words_.site(handler->registered);
  const Thread* thread = index_.handlerThread();
  if (thread != nullptr && thread->host.wait == HostWait::OnlyInParent)
    return edge(thread, {"that thread would run the handler", Origin::Runtime, {}, registered});
  if (!index_.isDue(*handler))
    return edgeToSignal(
        handler->awaited.signal,
        {"the handler runs when that signal changes", handler->registered.origin, {}, registered});
  if (thread != nullptr && !thread->idle) {
    return edge(thread, {"it is due, but that thread is busy", Origin::Runtime,
                         capitalName(handler) + " is due, but all handlers share one thread", registered});
  }
  end(Cause::Unsatisfiable, "the runtime",
      {"it is due, yet the handler thread sleeps: a wake-up was lost", Origin::Runtime, {}, registered});
}

}  // namespace hsareplay::diagnosis
