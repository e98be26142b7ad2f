#include "diagnosis/recorded/trace_snapshot.h"

#include <set>

#include "diagnosis/recorded/recorded_process.h"
#include "diagnosis/recorded/stuck_device.h"
#include "diagnosis/recorded/work_details.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;
using WorkState = protocol::HangSnapshot::Work::State;

class SnapshotBuilder {
 public:
  SnapshotBuilder(const RecordedState& state, const Summary& summary)
      : state_(state), objects_(state.objects), summary_(summary), holds_(inferHolds(state, summary)) {}

  protocol::HangSnapshot build(const LiveProcess* live) && {
    snapshot_.active = summary_.active;
    snapshot_.toolCode = state_.toolCode;
    snapshot_.threads = state_.stuckThreads(summary_);
    if (live != nullptr) {
      addLiveThreads(live->threads());
    } else if (summary_.stacks) {
      addRecordedThreads(*summary_.stacks);
    }
    addOtherThreads();
    for (protocol::HangSnapshot::Thread& thread : snapshot_.threads) {
      explainWaitInsideCall(thread);
      if (state_.threads.contains(ThreadId{thread.host.number}))
        thread.terms.recordedThread = thread.host.number;
      thread.terms.recordedTid = thread.host.tid;
    }
    for (const auto& [number, handler] : objects_.handlers()) {
      const auto& [signal, condition, operand] = handler.awaited;
      const protocol::HangSnapshot::Handler described{{signal, condition, operand},
                                                      callSiteOf(handler.registration)};
      if (handler.reachesRuntime && handler.isRunning) snapshot_.runningHandler = described;
      if (handler.reachesRuntime && !handler.isRunning) snapshot_.handlers.push_back(described);
    }
    for (const auto& [handle, queue] : objects_.queues()) addQueue(handle, queue);
    for (const auto& [event, slot] : state_.unseen)
      addPacket(slot.queue, slot.packet, slot.label, slot.state);
    addCopies();
    addWorkDetails(snapshot_.work, state_, holds_);
    addWithheldCompletions();
    addSignals();
    for (const auto& [key, signal, address, size, isOwner, offset] : objects_.shares())
      snapshot_.shared.push_back({key, signal, address, size, isOwner, offset});
    return std::move(snapshot_);
  }

 private:
  std::uint32_t unusedNumber() const {
    std::uint32_t unused = state_.threads.empty() ? 0 : number(state_.threads.rbegin()->first) + 1;
    for (const protocol::HangSnapshot::Thread& thread : snapshot_.threads)
      unused = std::max(unused, thread.host.number + 1);
    return unused;
  }

  void addLiveThreads(const std::vector<HostThread>& liveThreads) {
    for (HostThread host : liveThreads) {
      const auto recorded =
          std::ranges::find(state_.threads, host.tid, [](const auto& entry) { return entry.second.tid; });
      const bool isRecorded = recorded != state_.threads.end();
      if (isRecorded && recorded->second.samples) continue;
      host.number = isRecorded ? number(recorded->first) : unusedNumber();
      const auto known =
          std::ranges::find(snapshot_.threads, host.number,
                            [](const protocol::HangSnapshot::Thread& one) { return one.host.number; });
      if (known != snapshot_.threads.end()) {
        known->host = host;
        continue;
      }
      const bool runsHandlers = isRecorded && recorded->second.runsHandlers;
      snapshot_.threads.push_back({.host = host, .runsHandlers = runsHandlers, .idle = runsHandlers});
    }
  }

  void addRecordedThreads(const fb::StacksT& stacks) {
    std::vector<HostThread> hosts;
    std::map<std::int32_t, std::int32_t> holders;
    for (const auto& stack : stacks.threads)
      holders[hosts.emplace_back(hostThreadOf(*stack)).tid] = static_cast<std::int32_t>(stack->holder);
    addLiveThreads(hosts);
    for (protocol::HangSnapshot::Thread& thread : snapshot_.threads) {
      // The thread has left its loop of polls.
      if (thread.polls && thread.host.object != 0 && !thread.host.timed)
        thread = {.host = thread.host, .runsHandlers = thread.runsHandlers, .handler = thread.handler};
      // How the runtime waits is of no interest.
      if (!thread.signals.empty() || thread.queue != 0) thread.host = {thread.host.number, thread.host.tid};
      for (const protocol::HangSnapshot::Thread& other : snapshot_.threads) {
        if (thread.host.object != 0 && other.host.tid == holders[thread.host.tid])
          thread.host.other = other.host.number;
      }
    }
  }

  // hsa_init and hsa_shut_down run the tools' code. The second, and hsa_queue_destroy, wait for a running
  // handler.
  void explainWaitInsideCall(protocol::HangSnapshot::Thread& thread) const {
    const FunctionId call = thread.call.function;
    if (isOneOf<FunctionId::hsa_init, FunctionId::hsa_shut_down>(call) && thread.host.object != 0 &&
        !thread.host.timed) {
      thread.outer = std::exchange(thread.call, {});
    } else if (isOneOf<FunctionId::hsa_shut_down, FunctionId::hsa_queue_destroy>(call) && !thread.inTool) {
      thread.needsHandlerThread = std::ranges::any_of(
          snapshot_.threads, [](const auto& one) { return one.runsHandlers && one.handler; });
    }
  }

  void addOtherThreads() {
    if (snapshot_.threads.empty())
      snapshot_.threads.push_back({.host = {.number = 0, .wait = HostWait::Unseen}});
    if (std::ranges::none_of(snapshot_.threads, &protocol::HangSnapshot::Thread::runsHandlers)) {
      const auto recorded =
          std::ranges::find_if(state_.threads, [](const auto& entry) { return entry.second.runsHandlers; });
      snapshot_.threads.push_back(
          {.host = {.number = recorded != state_.threads.end() ? number(recorded->first) : unusedNumber()},
           .runsHandlers = true,
           .idle = true});
    }
    for (const protocol::HangSnapshot::Thread& thread : snapshot_.threads) {
      if (thread.idle) snapshot_.threadNames[thread.host.number] = "the handler thread";
    }
  }

  protocol::HangSnapshot::Work& addPacket(Word queue, const AqlPacket& packet, const PacketLabel& label,
                                          WorkState state) {
    const std::string* kernel = objects_.kernelOf(packet);
    return snapshot_.work.emplace_back(
        protocol::HangSnapshot::Work{.state = state,
                                     .queue = queue,
                                     .label = label,
                                     .packet = packet,
                                     .kernel = kernel != nullptr ? *kernel : "",
                                     .completion = packet.completion()});
  }

  void addQueue(Word handle, const TracedQueue& queue) {
    protocol::HangSnapshot::Queue& described = snapshot_.queues.emplace_back(
        protocol::HangSnapshot::Queue{handle, objects_.nameOf(Type::Queue, handle), queue.size});
    const Word read = frontOf(state_, queue).position;
    for (const TracedPacket& packet : queue.packets) {
      if (holds_.byEvent.contains(packet.event)) {
        addPacket(handle, packet.aql, packet.label, WorkState::Presumed);
      } else if (holds_.shutBarriers.contains(packet.event)) {
        addPacket(handle, packet.aql, packet.label, WorkState::Blocked).blockers = state_.blockersOf(packet);
      } else if (packet.position >= queue.firstUnrung()) {
        addPacket(handle, packet.aql, packet.label, WorkState::NotRung);
      } else if (packet.position >= read && !packet.isComplete) {
        addPacket(handle, packet.aql, packet.label, WorkState::Behind);
      }
    }
    if (!queue.isRewritten) return;
    for (const CallInFlight& open : summary_.inFlight) {
      if (!described.lockHolder && describe(open.call.function).role == Role::Store &&
          objects_.rewrittenQueueOf(open.call) == handle)
        described.lockHolder = number(open.call.thread);
    }
    for (const Submission& submission : queue.submissions) {
      if (submission.index >= queue.handled)
        addPacket(handle, submission.aql, {.index = submission.index},
                  described.lockHolder ? WorkState::InHandler : WorkState::Parked);
    }
  }

  void addCopies() {
    for (const auto& [id, copy] : objects_.copies()) {
      if (!copy.ordinal || !copy.completion) continue;
      std::vector<Word> blockers = state_.blockersOf(copy);
      // Which engine took a copy is not recorded, so each stands alone.
      snapshot_.work.push_back({.state = blockers.empty() ? WorkState::Presumed : WorkState::Blocked,
                                .engine = *copy.ordinal,
                                .label = {.index = *copy.ordinal, .origin = copy.call.origin},
                                .submitted = callSiteOf(copy.call),
                                .completion = copy.completionHandle(),
                                .blockers = std::move(blockers)});
    }
  }

  void addWithheldCompletions() {
    for (const Word handle : snapshot_.orphanedSignals()) {
      const TracedSignal* signal = objects_.signal(handle);
      if (signal == nullptr || signal->producers.empty()) continue;
      const Producer& last = signal->producers.back();
      const Submission* owed = objects_.submissionOwedBy(last);
      if (owed != nullptr && owed->forwarded)
        addPacket(last.queue, owed->forwarded->aql, owed->forwarded->label, WorkState::Withheld);
    }
  }

  void addSignals() {
    std::set<Word> named = snapshot_.awaitedSignals();
    for (const protocol::HangSnapshot::Work& work : snapshot_.work)
      named.insert({work.completion, work.label.originalCompletion});
    named.erase(0);
    for (const Word handle : named) {
      protocol::HangSnapshot::Signal& described = snapshot_.signals.emplace_back(
          protocol::HangSnapshot::Signal{.handle = handle, .name = objects_.nameOf(Type::Signal, handle)});
      const TracedSignal* signal = objects_.signal(handle);
      described.alive = signal != nullptr;
      if (signal == nullptr) continue;
      described.value = signal->sampled();
      described.exposed = signal->isExposed;
      described.created = callSiteOf(signal->creation);
      described.written = callSiteOf(signal->lastWrite);
      described.completedSince = signal->completedSince;
    }
  }

  const RecordedState& state_;
  const TraceState& objects_;
  const Summary& summary_;
  const Holds holds_;
  protocol::HangSnapshot snapshot_;
};

}  // namespace

protocol::HangSnapshot snapshotOf(const RecordedState& state, const Summary& summary,
                                  const LiveProcess* live) {
  return SnapshotBuilder(state, summary).build(live);
}

}  // namespace hsareplay::diagnosis
