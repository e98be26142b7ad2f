// Builds hang snapshots for tests, with one call for each object.
#pragma once

#include <hsa/hsa.h>

#include "diagnosis/explain.h"

namespace hsareplay::test {

class SnapshotMaker {
 public:
  using Origin = trace::Origin;
  using HangSnapshot = protocol::HangSnapshot;
  using State = HangSnapshot::Work::State;

  static protocol::CallSite site(FunctionId function, Origin origin = Origin::Program,
                                 std::uint32_t thread = 0) {
    return {.call = 1, .thread = thread, .function = function, .origin = origin};
  }

  Word signal(const std::string& name, Origin creator = Origin::Program, std::int64_t value = 1) {
    const Word handle = snapshot.signals.size() + 1;
    snapshot.signals.push_back({.handle = handle,
                                .name = name,
                                .value = value,
                                .created = site(FunctionId::hsa_signal_create, creator)});
    return handle;
  }

  // A returned reference is valid until the next object of its kind is added.
  HangSnapshot::Work& kernel(Word queue, const std::string& name, State state, Word completion = 0) {
    HangSnapshot::Work& work = packet(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, state, completion);
    work.kernel = name;
    return work;
  }

  // The barrier is blocked, unless other work is before it in its queue.
  HangSnapshot::Work& barrier(Word queue, Word dependency, Origin origin = Origin::Program,
                              Word completion = 0) {
    const bool first = std::ranges::count(snapshot.work, queue, &HangSnapshot::Work::queue) == 0;
    HangSnapshot::Work& work =
        packet(queue, HSA_PACKET_TYPE_BARRIER_AND, first ? State::Blocked : State::Behind, completion);
    work.packet.words[AqlPacket::kFirstDependency] = dependency;
    work.label.origin = origin;
    if (first) work.blockers = {dependency};
    return work;
  }

  void handler(Word signal, Origin origin) {
    snapshot.handlers.push_back(
        {untilComplete(signal), site(FunctionId::hsa_amd_signal_async_handler, origin)});
  }

  HangSnapshot::Thread& thread(HostWait wait = HostWait::None, std::optional<std::uint32_t> holder = {}) {
    const auto number = static_cast<std::uint32_t>(snapshot.threads.size());
    return snapshot.threads.emplace_back(HangSnapshot::Thread{
        .host = {.number = number, .wait = wait, .object = number + 1, .other = holder}});
  }

  HangSnapshot::Thread& threadAwaiting(Word signal, Origin origin = Origin::Program) {
    HangSnapshot::Thread& waiter = thread();
    waiter.origin = origin;
    waiter.call = site(FunctionId::hsa_signal_wait_scacquire, origin, waiter.host.number);
    waiter.signals = {untilComplete(signal)};
    return waiter;
  }

  HangSnapshot::Thread& idleHandlerThread() {
    HangSnapshot::Thread& handlers = thread();
    handlers.runsHandlers = handlers.idle = true;
    return handlers;
  }

  diagnosis::Report diagnose() const {
    return diagnosis::explain({.verdict = protocol::Verdict::Hang, .snapshot = snapshot});
  }

  HangSnapshot snapshot;

 private:
  static HangSnapshot::Awaited untilComplete(Word signal) { return {signal, Condition::Less, 1}; }

  HangSnapshot::Work& packet(Word queue, Word type, State state, Word completion) {
    if (std::ranges::count(snapshot.queues, queue, &HangSnapshot::Queue::handle) == 0)
      snapshot.queues.push_back({.handle = queue, .name = "q" + std::to_string(queue)});
    const auto index =
        static_cast<Word>(std::ranges::count(snapshot.work, queue, &HangSnapshot::Work::queue));
    return snapshot.work.emplace_back(HangSnapshot::Work{.state = state,
                                                         .queue = queue,
                                                         .label = {.index = index},
                                                         .packet = {{type}},
                                                         .completion = completion});
  }
};

}  // namespace hsareplay::test
