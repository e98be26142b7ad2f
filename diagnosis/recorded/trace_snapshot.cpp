#include "diagnosis/recorded/trace_snapshot.h"

#include <set>

#include "trace/text/event_text.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;
using WorkState = protocol::HangSnapshot::Work::State;

// `open` is outermost first, and ends with the polls.
void describeCalls(protocol::HangSnapshot::Thread& thread, std::span<const CallInFlight> open,
                   const RecordedState& state) {
  const CallInFlight* innermost = nullptr;
  for (const CallInFlight& one : open) {
    const OpenCall& call = one.call;
    // A poll that ended before a call began is not what the thread is doing.
    if (call.origin == Origin::Runtime ||
        (innermost != nullptr && !innermost->pollResult && call.id < innermost->call.id))
      continue;
    if (call.origin == Origin::Program && !one.pollResult && !thread.outer) thread.outer = callSiteOf(call);
    if (!thread.polls) thread.signals.clear();
    thread.polls = one.pollResult.has_value();
    std::ranges::copy(state.awaitedBy(call), std::back_inserter(thread.signals));
    if (describe(call.function).role == Role::LoadReadIndex) thread.queue = call.args[0];
    if (innermost == nullptr || !innermost->pollResult) innermost = &one;
  }
  if (innermost == nullptr || (thread.handler && number(innermost->call.id) < thread.handler.event)) return;
  const OpenCall& call = innermost->call;
  thread.call = callSiteOf(call);
  thread.callText = callText(call, state.objects);
  thread.inTool = !isPoll(describe(call.function).role) && call.tap == Tap::Upper &&
                  (state.objects.wraps(call.function) || state.objects.rewrittenQueueOf(call) != 0);
  thread.origin = thread.inTool ? Origin::Tool : call.origin;
  if (thread.outer.origin == call.origin) thread.outer = {};
}

class SnapshotBuilder {
 public:
  SnapshotBuilder(const RecordedState& state, const Summary& summary)
      : state_(state), objects_(state.objects), summary_(summary), holds_(inferHolds(state, summary)) {}

  protocol::HangSnapshot build(const std::vector<HostThread>& liveThreads) && {
    snapshot_.active = summary_.active;
    snapshot_.toolCode = state_.toolCode;
    snapshot_.threads = stuckThreads(state_, summary_);
    if (!liveThreads.empty()) addLiveThreads(liveThreads);
    addOtherThreads();
    for (const auto& [number, handler] : objects_.handlers()) {
      const auto& [signal, condition, operand] = handler.awaited;
      if (handler.reachesRuntime && !handler.isRunning)
        snapshot_.handlers.push_back({{signal, condition, operand}, callSiteOf(handler.registration)});
    }
    for (const auto& [handle, queue] : objects_.queues()) addQueue(handle, queue);
    for (const HiddenSlot& slot : state_.unseen) addPacket(slot.queue, slot.packet, slot.label, slot.state);
    addCopies();
    addWithheldCompletions();
    addSignals();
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
    const Word read = state_.readIndexOf(queue);
    for (const TracedPacket& packet : queue.packets) {
      if (holds_.byEvent.contains(packet.event)) {
        addPacket(handle, packet.aql, packet.label, WorkState::Presumed);
      } else if (holds_.shutBarriers.contains(packet.event)) {
        addPacket(handle, packet.aql, packet.label, WorkState::Blocked).blockers = state_.blockersOf(packet);
      } else if (packet.position >= read) {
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

std::vector<protocol::HangSnapshot::Thread> stuckThreads(const RecordedState& state, const Summary& summary) {
  std::vector<protocol::HangSnapshot::Thread> threads;
  std::map<ThreadId, RecordedState::Thread> all = state.threads;
  for (const CallInFlight& open : summary.inFlight) all.try_emplace(open.call.thread);
  for (const auto& [id, recorded] : all) {
    protocol::HangSnapshot::Thread thread{.host = {.number = number(id), .tid = recorded.tid},
                                          .runsHandlers = recorded.runsHandlers,
                                          .handler = recorded.handler};
    const auto open = std::ranges::equal_range(summary.inFlight, id, {},
                                               [](const CallInFlight& one) { return one.call.thread; });
    describeCalls(thread, {open.begin(), open.end()}, state);
    if (!thread.call) {
      thread.host.wait = HostWait::Unseen;
      thread.origin = thread.handler.origin;
    }
    if (thread.call || thread.handler) threads.push_back(std::move(thread));
  }
  std::ranges::stable_sort(threads, {},
                           [](const protocol::HangSnapshot::Thread& thread) { return thread.call.event; });
  return threads;
}

protocol::HangSnapshot snapshotAtEnd(const RecordedState& state, const Summary& summary,
                                     const std::vector<HostThread>& liveThreads) {
  return SnapshotBuilder(state, summary).build(liveThreads);
}

}  // namespace hsareplay::diagnosis
