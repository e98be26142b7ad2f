// What holds a packet or a copy up.
#include <fmt/core.h>

#include "diagnosis/graph/wait_graph.h"
#include "os/text/printable.h"
#include "rocm/code/kernel_name.h"

namespace hsareplay::diagnosis {

void GraphBuilder::expand(const Work* work) {
  // A full ring drains in fewer retries than this.
  constexpr Word kRetriesOfLivelock = 100;

  const HangSnapshot::Queue* queue = index_.queue(work->queue);
  if (work->state != Work::State::Withheld && queue != nullptr && queue->idleRetries >= kRetriesOfLivelock) {
    return end(
        Cause::Livelock, "the runtime",
        {fmt::format("{} packets are parked for a ring of {} slots; retry barriers keep completing, and "
                     "none of them goes in",
                     index_.parkedIn(work->queue), queue->size),
         Origin::Runtime, remarkOnRewrite(*work)});
  }
  const auto onDevice = [&](Cause cause, std::string reason, bool inferred = false) {
    end(cause, "the device",
        {.reason = std::move(reason), .origin = work->label.origin, .inferred = inferred});
  };
  const bool awaitsValue = work->state == Work::State::Presumed
                               ? work->kernel == kStreamWaitKernel
                               : work->state == Work::State::Endless && work->awaits;
  if (awaitsValue) return expandValueWait(*work);
  switch (work->state) {
    case Work::State::Blocked: {
      // A barrier may name one signal twice.
      std::set<Word> named;
      for (const Word signal : work->blockers) {
        if (!named.insert(signal).second) continue;
        edgeToSignal(signal, {work->queue == 0 ? "the copy cannot start until that signal changes"
                                               : "the packet cannot complete until that signal changes",
                              work->label.origin});
      }
      return;
    }
    case Work::State::Behind:
      if (const Work* head = index_.headOf(work->queue, work->engine)) {
        const Why why{work->queue == 0 ? "the copy is behind that one in its engine"
                                       : "the packet is behind that one in its queue",
                      head->label.origin};
        return work->detail.empty() ? edge(head, why)
                                    : guess(head, {why.reason + ", as " + work->detail, why.origin});
      }
      return onDevice(Cause::Slow, "its turn has not come");
    case Work::State::Presumed:
      if (guessHeldPartner(*work)) return;
      return onDevice(
          Cause::Device,
          "nothing blocked it in the recording, and nothing shows that it completed" + clauseOnRival(*work),
          true);
    case Work::State::Endless: return onDevice(Cause::Device, work->detail);
    case Work::State::Stopped: return onDevice(Cause::Device, "its queue has stopped: " + work->detail);
    case Work::State::Running:
      if (index_.isForked())
        return nobody(
            {"this process was forked, and the device works only for its parent", work->label.origin});
      return onDevice(Cause::Slow, "it is running");
    case Work::State::Unpublished:
      return end(Cause::Unsatisfiable, "its producer",
                 {"the slot was never filled, and the device cannot pass it", work->label.origin});
    case Work::State::NotRung:
      return end(Cause::Unsatisfiable, "its producer",
                 {"the doorbell was never rung for it", work->label.origin});
    case Work::State::AwaitsPeer: return expandPeers(*work);
    case Work::State::Withheld: return expandWithheld(*work);
    case Work::State::InHandler:
    case Work::State::Parked: return expandIntercepted(*work, queue);
  }
}

// A trace does not show what a kernel waits for. But a tool has no reason to keep one GPU idle while another
// counts, and kernels on several GPUs often need each other.
bool GraphBuilder::guessHeldPartner(const Work& running) {
  const auto gpuOf = [&](const Work& work) {
    const HangSnapshot::Queue* queue = index_.queue(work.queue);
    return queue != nullptr ? queue->gpu : std::nullopt;
  };
  for (const Work* held : index_.kernelsHeldUntilEndOf(running)) {
    if (!gpuOf(running) || gpuOf(*held) == gpuOf(running)) continue;
    guess(held,
          {"it does not end, and may need that kernel, which the tool keeps from starting on another GPU",
           running.label.origin});
    return true;
  }
  return false;
}

std::string GraphBuilder::clauseOnRival(const Work& work) const {
  if (work.state == Work::State::Presumed && !work.detail.empty())
    return fmt::format("; the stuck one may instead be {}, which has the same signal", work.detail);
  const Work* rival = snapshot_.rivalOf(work);
  if (rival == nullptr) return {};
  const auto [first, last] = std::minmax(work.label.index, rival->label.index);
  return fmt::format("; the stuck kernel may instead be {}{}", name(rival),
                     last - first > 1 ? ", or any between the two" : "");
}

std::string GraphBuilder::remarkOnRewrite(const Work& work) const {
  const auto added = std::ranges::count_if(snapshot_.work, [&](const Work& other) {
    return other.queue == work.queue && other.label.index == work.label.index &&
           other.label.origin == Origin::Tool;
  });
  return added > 1 ? fmt::format("The tool added {} packets to {}[{}]", added, nameOfQueue(work.queue),
                                 work.label.index)
                   : "";
}

void GraphBuilder::expandPeers(const Work& work) {
  const std::string reason = "it is running, and ends only after a kernel " + inQuotes(work.detail);
  for (const Work& peer : snapshot_.work) {
    if (&peer == &work || peer.kernel.empty() || peer.state == Work::State::Withheld ||
        !KernelName(peer.kernel).matches(work.detail))
      continue;
    return edge(&peer, {reason, work.label.origin,
                        fmt::format("{} is running, and cannot end without {}", name(&work), name(&peer))});
  }
  nobody({reason + ", but none has been submitted", work.label.origin});
}

void GraphBuilder::expandIntercepted(const Work& work, const HangSnapshot::Queue* queue) {
  const bool parked = work.state == Work::State::Parked;
  if (!parked && !work.detail.empty())
    return edgeToThread(index_.handlerThread(),
                        {work.detail + ", which the handler thread provides", Origin::Runtime});
  if (queue != nullptr && queue->lockHolder) {
    return edgeToThread(
        index_.thread(*queue->lockHolder),
        {"that thread is passing the intercept queue's packets on", parked ? Origin::Runtime : Origin::Tool});
  }
  const std::string state =
      parked ? "it is parked for want of room in the hardware's ring" : "its doorbell is still to be handled";
  const Work* head = index_.headOf(work.queue);
  if (head != nullptr && head != &work && queue != nullptr && queue->awaitsRetry)
    return edge(head, {state, head->label.origin});
  if (const Thread* thread = index_.handlerThread(); thread != nullptr && !thread->idle)
    return edge(thread, {state + ", and the handler thread would go on with it", Origin::Runtime});
  const bool drained = head == nullptr || head->state == Work::State::Parked;
  nobody({state + ", and no retry barrier is outstanding", Origin::Runtime,
          parked && drained
              ? fmt::format("The hardware's ring has emptied, and the runtime has left {} packets parked",
                            index_.parkedIn(work.queue))
              : ""});
}

void GraphBuilder::expandWithheld(const Work& work) {
  const Signal* replacement = index_.signal(work.completion);
  const std::string reason =
      work.completion == 0 ? "the tool did not let it through as it was, and has not passed the completion on"
                           : fmt::format(
                                 "the device has finished it, but the tool, which put {} in it, has not "
                                 "passed the completion on",
                                 replacement != nullptr ? replacement->name : "a signal of its own");
  const Why why{reason, Origin::Tool,
                fmt::format("{} is with the tool, which has not passed its completion on", name(&work))};
  const auto follows = [&](const Handler& one) {
    return work.completion != 0 && one.awaited.signal == work.completion;
  };
  if (guessHandlers(why, follows) || guessToolsHelpers(nullptr, why)) return;
  end(Cause::Unsatisfiable, "the tool",
      {reason, Origin::Tool, "No handler or thread of the tool's is waiting to do so"});
}

}  // namespace hsareplay::diagnosis
