#include "diagnosis/recorded/trace_snapshot.h"

#include <set>

#include "trace/text/event_text.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;
using WorkState = protocol::HangSnapshot::Work::State;

// `open` is outermost first, and ends with the polls.
void describeCalls(protocol::HangSnapshot::Thread& thread, std::span<const CallInFlight> open,
                   const RecordedState& state, const HandleNames& names) {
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
  thread.callText = callText(call, names);
  thread.inTool = !isPoll(describe(call.function).role) && call.tap == Tap::Upper &&
                  (state.view.wraps(call.function) || state.view.rewrittenQueueOf(call) != 0);
  thread.origin = thread.inTool ? Origin::Tool : call.origin;
  if (thread.outer.origin == call.origin) thread.outer = {};
}

class SnapshotBuilder {
 public:
  SnapshotBuilder(const RecordedState& state, const Summary& summary)
      : state_(state), summary_(summary), holds_(inferHolds(state, summary)) {}

  protocol::HangSnapshot build(const std::vector<HostThread>& kernels) && {
    snapshot_.active = summary_.active;
    snapshot_.toolCode = state_.toolCode;
    snapshot_.threads = stuckThreads(state_, summary_);
    if (!kernels.empty()) addLiveThreads(kernels);
    addOtherThreads();
    for (const auto& [number, armed] : state_.handlers) {
      if (!armed.running) snapshot_.handlers.push_back(armed.handler);
    }
    for (const auto& [handle, queue] : state_.queues) addQueue(handle, queue);
    for (const UnseenSlots::Slot& slot : state_.unseen) {
      if (state_.queues.contains(slot.queue))
        addPacket(slot.queue, slot.packet, {.index = slot.index, .origin = slot.origin}, slot.state);
    }
    addCopies();
    addWithheldCompletions();
    addSignals();
    return std::move(snapshot_);
  }

 private:
  std::uint32_t unusedNumber() {
    if (nextNumber_ == 0 && !state_.threads.empty()) nextNumber_ = number(state_.threads.rbegin()->first) + 1;
    return nextNumber_++;
  }

  void addLiveThreads(const std::vector<HostThread>& kernels) {
    for (HostThread host : kernels) {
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
    const std::string* kernel =
        packet.isDispatch() ? summary_.names.kernelAt(packet.words[AqlPacket::kKernelObject]) : nullptr;
    return snapshot_.work.emplace_back(
        protocol::HangSnapshot::Work{.state = state,
                                     .queue = queue,
                                     .label = label,
                                     .packet = packet,
                                     .kernel = kernel != nullptr ? *kernel : "",
                                     .completion = packet.completion()});
  }

  void addQueue(Word handle, const RecordedState::Queue& queue) {
    protocol::HangSnapshot::Queue& described = snapshot_.queues.emplace_back(
        protocol::HangSnapshot::Queue{handle, summary_.names(Type::Queue, handle), queue.size});
    for (const RecordedState::Packet& packet : queue.packets) {
      if (holds_.byEvent.contains(packet.event)) {
        addPacket(handle, packet.aql, packet.label, WorkState::Presumed);
      } else if (holds_.shutBarriers.contains(packet.event)) {
        addPacket(handle, packet.aql, packet.label, WorkState::Blocked).blockers = state_.blockersOf(packet);
      } else if (packet.position >= queue.read) {
        addPacket(handle, packet.aql, packet.label, WorkState::Behind);
      }
    }
    const auto rewritten = state_.view.queues().find(handle);
    if (rewritten == state_.view.queues().end()) return;
    for (const CallInFlight& open : summary_.inFlight) {
      if (!described.lockHolder && describe(open.call.function).role == Role::Store &&
          state_.view.rewrittenQueueOf(open.call) == handle)
        described.lockHolder = number(open.call.thread);
    }
    for (const TraceView::Submitted& unhandled : rewritten->second.unhandled)
      addPacket(handle, unhandled.packet, {.index = unhandled.index},
                described.lockHolder ? WorkState::InHandler : WorkState::Parked);
  }

  void addCopies() {
    std::map<Word, protocol::HangSnapshot::Work> copies;
    for (const auto& [handle, signal] : state_.signals) {
      for (auto copy = signal.producers.end() - signal.unfinished(); copy != signal.producers.end(); ++copy) {
        if (copy->queue != 0) continue;
        std::vector<Word> blockers = state_.blockersOf(*copy);
        // Which engine took it is not recorded, so each stands alone.
        copies[copy->position] = {.state = blockers.empty() ? WorkState::Presumed : WorkState::Blocked,
                                  .engine = copy->position,
                                  .label = {.index = copy->position, .origin = copy->submitted.origin},
                                  .submitted = copy->submitted,
                                  .completion = handle,
                                  .blockers = std::move(blockers)};
      }
    }
    for (auto& [position, copy] : copies) snapshot_.work.push_back(std::move(copy));
  }

  void addWithheldCompletions() {
    for (const Word handle : snapshot_.orphanedSignals()) {
      const RecordedState::Signal* signal = state_.signal(handle);
      if (signal == nullptr || !signal->replacedIn || signal->value <= 0) continue;
      const auto& [queue, packet] = *signal->replacedIn;
      const bool writtenSince = signal->written && signal->written.event > number(packet.event);
      if (!writtenSince) addPacket(queue, packet.aql, packet.label, WorkState::Withheld);
    }
  }

  void addSignals() {
    std::set<Word> named = snapshot_.awaitedSignals();
    for (const protocol::HangSnapshot::Work& work : snapshot_.work)
      named.insert({work.completion, work.label.originalCompletion});
    named.erase(0);
    for (const Word handle : named) {
      protocol::HangSnapshot::Signal& described = snapshot_.signals.emplace_back(
          protocol::HangSnapshot::Signal{.handle = handle, .name = summary_.names(Type::Signal, handle)});
      const RecordedState::Signal* signal = state_.signal(handle);
      described.alive = signal != nullptr;
      if (signal == nullptr) continue;
      described.value = signal->value;
      described.exposed = signal->exposed;
      described.created = signal->created;
      described.written = signal->written;
      described.completedSince = signal->unfinished() < std::ssize(signal->producers);
    }
  }

  const RecordedState& state_;
  const Summary& summary_;
  const Holds holds_;
  protocol::HangSnapshot snapshot_;
  std::uint32_t nextNumber_ = 0;
};

}  // namespace

std::vector<protocol::HangSnapshot::Thread> stuckThreads(const RecordedState& state, const Summary& summary) {
  std::vector<protocol::HangSnapshot::Thread> threads;
  for (const auto& [id, recorded] : state.threads) {
    protocol::HangSnapshot::Thread thread{.host = {.number = number(id), .tid = recorded.tid},
                                          .runsHandlers = recorded.runsHandlers,
                                          .handler = recorded.handler};
    const auto open = std::ranges::equal_range(summary.inFlight, id, {},
                                               [](const CallInFlight& one) { return one.call.thread; });
    describeCalls(thread, {open.begin(), open.end()}, state, summary.names);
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
                                     const std::vector<HostThread>& kernels) {
  return SnapshotBuilder(state, summary).build(kernels);
}

}  // namespace hsareplay::diagnosis
