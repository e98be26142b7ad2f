#include "replay/diagnosis/wait_graph.h"

#include <fmt/core.h>

#include <deque>
#include <variant>

#include "replay/diagnosis/scene_index.h"
#include "trace/kernel_name.h"
#include "trace/value_text.h"

namespace hsareplay::replay {
namespace {

using trace::HostWait;
using trace::Origin;
using trace::Scene;
using trace::Word;
using Work = Scene::Work;

// A guess is no help beyond a few.
constexpr std::size_t kMostCandidates = 3;
// More than a full ring takes to drain.
constexpr Word kRetriesThatLeadNowhere = 100;

// A lock, condition or the like, known by a thread that waits for it.
struct HostObject {
  const Scene::Thread* waiter;
};
using Subject =
    std::variant<const Scene::Thread*, const Scene::Signal*, const Work*, const Scene::Handler*, HostObject>;

bool isInRuntime(const Scene::Thread& thread) {
  return !thread.signals.empty() || thread.queue != 0 || thread.needsHandlerThread ||
         thread.needsQueueLockOf || thread.call;
}

bool waitsForLock(const Scene::Thread& thread) {
  const HostWait wait = thread.host.wait;
  return wait == HostWait::Mutex || wait == HostWait::ReadWriteLock || wait == HostWait::Once;
}

class GraphBuilder {
 public:
  GraphBuilder(const Scene& scene, const Wording& words) : scene_(scene), index_(scene), words_(words) {}

  WaitGraph build() && {
    std::vector<const Scene::Thread*> roots;
    for (const Scene::Thread& thread : scene_.threads) {
      if (rankAsRoot(thread) > 0) roots.push_back(&thread);
    }
    std::ranges::stable_sort(roots, std::greater{},
                             [&](const Scene::Thread* thread) { return rankAsRoot(*thread); });
    for (const Scene::Thread* thread : roots) graph_.roots.push_back(nodeOf(thread));
    for (; current_ < subjects_.size(); ++current_)
      std::visit([&](auto subject) { expand(subject); }, Subject(subjects_[current_]));
    return std::move(graph_);
  }

 private:
  // Programs keep threads that wait for work, or look at a signal now and then. Those are no part of a hang
  // unless something leads to them.
  int rankAsRoot(const Scene::Thread& thread) const {
    if (thread.idle || thread.host.wait == HostWait::OnlyInParent) return 0;
    const auto first = std::ranges::find_if(scene_.threads, [](const Scene::Thread& one) {
      return !one.idle && one.host.wait != HostWait::OnlyInParent;
    });
    if (&thread == &*first) return 3;
    if (isInRuntime(thread)) return thread.polls || thread.host.timed ? 1 : 2;
    return waitsForLock(thread) || thread.runsHandlers || thread.host.wait == HostWait::Join ? 2 : 0;
  }

  std::string nameOfQueue(Word handle) const {
    const Scene::Queue* queue = index_.queue(handle);
    return queue != nullptr ? queue->name : fmt::format("{:#x}", handle);
  }
  std::string name(const Scene::Thread* thread) const { return words_.thread(thread->host.number); }
  static std::string name(const Scene::Signal* signal) { return signal->name; }
  std::string name(const Work* work) const { return trace::nameOf(*work, nameOfQueue(work->queue)); }
  std::string name(HostObject object) const { return words_.hostObject(object.waiter->host); }
  std::string name(const Scene::Handler* handler) const {
    const Scene::Signal* signal = index_.signal(handler->awaited.signal);
    return fmt::format("the {}'s {}", nameOf(handler->registered.origin),
                       signal != nullptr ? "handler on " + signal->name : "function for the handler thread");
  }
  std::string name(const Subject& subject) const {
    return std::visit([&](auto one) { return name(one); }, subject);
  }

  std::size_t nodeOf(const Subject& subject) {
    const auto [entry, isNew] = nodes_.try_emplace(name(subject), subjects_.size());
    if (isNew) {
      subjects_.push_back(subject);
      graph_.nodes.emplace_back();
    }
    return entry->second;
  }

  void edge(const Subject& target, std::string reason, Origin origin, bool inferred = false) {
    const std::size_t node = nodeOf(target);
    graph_.nodes[current_].push_back({{name(subjects_[current_]), name(target),
                                       (inferred ? "inferred: " : "") + std::move(reason), origin, inferred},
                                      node});
  }
  void end(Cause cause, std::string target, std::string reason, Origin origin, bool inferred = false) {
    graph_.nodes[current_].push_back({{name(subjects_[current_]), std::move(target),
                                       (inferred ? "inferred: " : "") + std::move(reason), origin, inferred},
                                      WaitGraph::Edge::kEnd,
                                      cause});
  }
  void nobody(std::string reason, Origin origin) {
    end(Cause::Unsatisfiable, "nobody", std::move(reason), origin);
  }
  bool hasEdges() const { return !graph_.nodes[current_].empty(); }

  void edgeToThread(const Scene::Thread* thread, const std::string& reason, Origin origin) {
    if (thread == nullptr) return nobody(reason + ", which has ended", origin);
    edge(thread, reason, origin);
  }
  void edgeToSignal(Word handle, const std::string& reason, Origin origin) {
    if (const Scene::Signal* signal = index_.signal(handle)) return edge(signal, reason, origin);
    end(Cause::Unsatisfiable, fmt::format("the signal {:#x}", handle), reason + "; nothing is known of it",
        origin);
  }

  void expand(const Scene::Thread* thread) {
    if (thread->host.wait == HostWait::OnlyInParent)
      return nobody("this process was forked, and that thread exists only in its parent",
                    words_.originOfWait(*thread));
    if (thread->idle)
      return end(Cause::Unsatisfiable, "the runtime", "it sleeps, and nothing has woken it", Origin::Runtime);
    if (!isInRuntime(*thread)) return expandHostWait(*thread);
    const std::string call = words_.call(*thread);
    if (thread->needsQueueLockOf)
      return edgeToThread(index_.thread(*thread->needsQueueLockOf),
                          call + ", and needs the intercept queue's lock", Origin::Runtime);
    if (thread->needsHandlerThread)
      return edgeToThread(index_.handlerThread(), call + ", which needs the handler thread", Origin::Runtime);
    expandSignalWaits(*thread, call);
    if (thread->queue != 0) expandQueueWait(*thread, call);
    if (hasEdges()) return;
    if (thread->host.wait != HostWait::None && thread->host.wait != HostWait::Kernel)
      return expandHostWait(*thread);
    end(Cause::Unsatisfiable, thread->inTool ? "the tool" : "the runtime",
        call + (thread->inTool ? ", which the tool has not finished with" : ""),
        thread->inTool ? Origin::Tool : thread->origin);
  }

  void expandSignalWaits(const Scene::Thread& thread, const std::string& call) {
    // A loop of polls also looks at signals that have long completed.
    const auto isPending = [&](const Scene::Awaited& awaited) {
      const Scene::Signal* signal = index_.signal(awaited.signal);
      return signal == nullptr || signal->value > 0;
    };
    const bool somePending = thread.queue != 0 || std::ranges::any_of(thread.signals, isPending);
    for (const Scene::Awaited& awaited : thread.signals) {
      if (!thread.polls && index_.holds(awaited)) {
        end(Cause::Unsatisfiable, "the runtime",
            fmt::format("{}; {} is as it should be, but the wake-up was lost", call,
                        index_.signal(awaited.signal)->name),
            Origin::Runtime);
      } else if (!thread.polls || !somePending || isPending(awaited)) {
        edgeToSignal(awaited.signal, call, thread.origin);
      }
    }
  }

  void expandQueueWait(const Scene::Thread& thread, const std::string& call) {
    const std::string reason = call + ", and needs room in the ring";
    if (const Work* head = index_.headOf(thread.queue)) return edge(head, reason, thread.origin);
    nobody(fmt::format("{}, but {} has no packet left, so its read index will not move", call,
                       nameOfQueue(thread.queue)),
           thread.origin);
  }

  void expandHostWait(const Scene::Thread& thread) {
    const Origin origin = words_.originOfWait(thread);
    std::string where = words_.placeOfWait(thread);
    if (thread.outer) where += fmt::format(", inside {}", trace::describe(thread.outer.function).name);
    if (thread.handler)
      where += fmt::format(", in a callback that was registered {}", words_.deed(thread.handler));
    switch (thread.host.wait) {
      case HostWait::Join:
        return edgeToThread(thread.host.other ? index_.thread(*thread.host.other) : nullptr,
                            "it joins it" + where, origin);
      case HostWait::None:
      case HostWait::Sleep:
      case HostWait::Yield:
      case HostWait::Spin: {
        const std::string reason =
            fmt::format("it loops in the {}'s code, waiting for no HSA object{}", nameOf(origin), where);
        if (!addHostCandidates(thread, origin, reason)) end(Cause::Livelock, "nobody", reason, origin);
        return;
      }
      case HostWait::Unseen: {
        const std::string reason =
            "it makes no call of the runtime, and a trace does not show host locks" + where;
        if (!addHostCandidates(thread, origin, reason))
          end(Cause::Unsatisfiable, "something outside HSA", reason, origin, true);
        return;
      }
      case HostWait::Kernel:
        return end(Cause::Unsatisfiable, "the system",
                   fmt::format("it sleeps in the system call {}{}", thread.host.systemCall, where), origin);
      default:
        edge(HostObject{&thread}, (waitsForLock(thread) ? "it wants to take it" : "it waits on it") + where,
             origin);
    }
  }

  void expand(HostObject object) {
    const Scene::Thread& waiter = *object.waiter;
    const Origin origin = words_.originOfWait(waiter);
    if (waiter.host.other) {
      const bool own = *waiter.host.other == waiter.host.number;
      return edgeToThread(
          index_.thread(*waiter.host.other),
          own ? "that very thread took it earlier, and has not released it" : "it is held by that thread",
          origin);
    }
    if (waitsForLock(waiter)) return nobody("its holder has ended without releasing it", origin);
    if (!addHostCandidates(waiter, origin, "nothing else is left that could wake it"))
      nobody("no thread or handler is left that could wake it", origin);
  }

  // Who might do what a thread waits for on the host: handlers of the same code, and threads that are stuck
  // on something more definite.
  bool addHostCandidates(const Scene::Thread& waiter, Origin origin, const std::string& reason) {
    if (addHandlers(origin, reason, [](const Scene::Handler&) { return true; })) return true;
    std::size_t added = 0;
    for (const Scene::Thread& thread : scene_.threads) {
      const bool lost = thread.host.wait == HostWait::OnlyInParent && !thread.runsHandlers;
      const bool stuck = !thread.idle && (isInRuntime(thread) ? !thread.polls : waitsForLock(thread));
      if (&thread != &waiter && (lost || stuck) && added++ < kMostCandidates)
        edge(&thread, reason, origin, true);
    }
    return added > 0;
  }

  // One that is due and cannot run says more than one that is merely registered.
  template <class Predicate>
  bool addHandlers(Origin origin, const std::string& reason, Predicate couldBe) {
    std::size_t added = 0;
    for (const bool due : {true, false}) {
      for (const Scene::Handler& handler : scene_.handlers) {
        if (added == kMostCandidates || index_.isDue(handler) != due) continue;
        if (!due && (handler.registered.origin != origin || !couldBe(handler))) continue;
        edge(&handler, reason, handler.registered.origin, true);
        ++added;
      }
      if (added > 0) return true;
    }
    return false;
  }

  std::string historyOf(const Scene::Signal& signal) const {
    std::string text = signal.created ? "; it was created " + words_.deed(signal.created) : "";
    if (signal.completedSince) return text + ", and last written by the device";
    return text + (signal.written   ? ", and last written " + words_.deed(signal.written)
                   : signal.created ? ", and never written"
                                    : "");
  }

  void expand(const Scene::Signal* signal) {
    const std::string state =
        signal->alive ? fmt::format("its value is {}", signal->value) : "it has been destroyed";
    const std::string history = historyOf(*signal);
    const Origin origin = signal->created.origin;
    for (const Work* work : index_.producersOf(signal->handle))
      edge(work, state + ", and that would decrement it" + history,
           work->rewritten ? Origin::Tool : work->origin);
    for (const Work* work : index_.rewritesOf(signal->handle))
      edge(work,
           state + ", and the tool, which took it out of that packet, passes the completion on" + history,
           Origin::Tool);
    if (hasEdges()) return;

    const std::string hostOnly = state + ", and only the host can change it" + history;
    // A serialiser opens a gate when the kernel that has the turn completes, which is one that is past its
    // own.
    const auto couldBe = [&](const Scene::Handler& handler) {
      const Word trigger = handler.awaited.signal;
      return origin == Origin::Tool ? !index_.isBehindToolsGate(trigger) && trigger != signal->handle
                                    : !index_.dependsOn(trigger, signal->handle);
    };
    if (signal->alive && addHandlers(origin, hostOnly, couldBe)) return;
    for (const Scene::Thread& thread : scene_.threads) {
      const bool isWaiter = std::ranges::count(thread.signals, signal->handle, &Scene::Awaited::signal) > 0;
      const bool wroteIt = signal->written && signal->written.thread == thread.host.number &&
                           thread.host.number != firstWaiter();
      const bool midHandler = thread.runsHandlers && thread.handler;
      if (signal->alive && !thread.idle && !isWaiter &&
          (waitsForLock(thread) || midHandler || (wroteIt && isInRuntime(thread))))
        edge(&thread, hostOnly, words_.originOfWait(thread), true);
    }
    if (!hasEdges()) nobody(state + ", and no packet, copy or handler will change it" + history, origin);
  }

  std::uint32_t firstWaiter() const { return std::get<const Scene::Thread*>(subjects_.front())->host.number; }

  void expand(const Scene::Handler* handler) {
    const Origin origin = handler->registered.origin;
    const std::string registered = "it was registered " + words_.deed(handler->registered);
    if (!index_.isDue(*handler))
      return edgeToSignal(handler->awaited.signal, "it runs when that changes; " + registered, origin);
    const Scene::Thread* thread = index_.handlerThread();
    if (thread != nullptr && !thread->idle)
      return edge(thread, "it is due, but that thread is busy; " + registered, Origin::Runtime);
    end(Cause::Unsatisfiable, "the runtime",
        "it is due, yet the handler thread sleeps: a wake-up was lost; " + registered, Origin::Runtime);
  }

  void expand(const Work* work) {
    const Scene::Queue* queue = index_.queue(work->queue);
    if (queue != nullptr && queue->idleRetries >= kRetriesThatLeadNowhere) {
      return end(Cause::Livelock, "the runtime",
                 fmt::format("{} packets are parked for a ring of {} slots; retry barriers keep completing, "
                             "and none of them goes in",
                             index_.parkedIn(work->queue), queue->size),
                 Origin::Runtime);
    }
    switch (work->state) {
      case Work::State::Blocked:
        for (const Word signal : work->blockers) edgeToSignal(signal, "it depends on it", work->origin);
        return;
      case Work::State::Behind:
        if (const Work* head = index_.headOf(work->queue, work->engine))
          return edge(head, "it comes after it", head->origin);
        return end(Cause::Slow, "the device", "its turn has not come", work->origin);
      case Work::State::Presumed:
        return end(Cause::Device, "the device",
                   "nothing blocked it in the recording, and nothing shows that it completed", work->origin,
                   true);
      case Work::State::Endless: return end(Cause::Device, "the device", work->detail, work->origin);
      case Work::State::Stopped:
        return end(Cause::Device, "the device", "its queue has stopped: " + work->detail, work->origin);
      case Work::State::Running: return end(Cause::Slow, "the device", "it is running", work->origin);
      case Work::State::Unpublished:
        return end(Cause::Unsatisfiable, "its producer",
                   "the doorbell was rung, but the slot was never filled", work->origin);
      case Work::State::NotRung:
        return end(Cause::Unsatisfiable, "its producer", "the doorbell was never rung for it", work->origin);
      case Work::State::AwaitsPeer: return expandPeers(*work);
      case Work::State::InHandler:
      case Work::State::Parked: return expandIntercepted(*work, queue);
    }
  }

  void expandPeers(const Work& work) {
    const std::string reason = "it is running, and ends only after a kernel " + trace::quoted(work.detail);
    for (const Work& peer : scene_.work) {
      if (&peer != &work && !peer.kernel.empty() && trace::KernelName(peer.kernel).matches(work.detail))
        return edge(&peer, reason, work.origin);
    }
    nobody(reason + ", but none has been submitted", work.origin);
  }

  void expandIntercepted(const Work& work, const Scene::Queue* queue) {
    const bool parked = work.state == Work::State::Parked;
    if (queue != nullptr && queue->lockHolder) {
      return edgeToThread(index_.thread(*queue->lockHolder),
                          "that thread is passing the intercept queue's packets on",
                          parked ? Origin::Runtime : Origin::Tool);
    }
    const std::string state = parked ? "it is parked for want of room in the hardware's ring"
                                     : "its doorbell is still to be handled";
    const Work* head = index_.headOf(work.queue);
    if (head != nullptr && head != &work && queue != nullptr && queue->awaitsRetry)
      return edge(head, state, head->origin);
    if (const Scene::Thread* thread = index_.handlerThread(); thread != nullptr && !thread->idle)
      return edge(thread, state + ", and the handler thread would go on with it", Origin::Runtime);
    nobody(state + ", and no retry barrier is outstanding", Origin::Runtime);
  }

  const Scene& scene_;
  const SceneIndex index_;
  const Wording& words_;
  WaitGraph graph_;
  std::map<std::string, std::size_t> nodes_;
  std::deque<Subject> subjects_;
  std::size_t current_ = 0;
};

}  // namespace

WaitGraph buildWaitGraph(const Scene& scene, const Wording& words) {
  return GraphBuilder(scene, words).build();
}

}  // namespace hsareplay::replay
