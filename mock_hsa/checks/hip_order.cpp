#include "mock_hsa/checks/hip_order.h"

namespace hsareplay::mock {
namespace {

constexpr Word kNonBlockingStream = 1;
constexpr Word kInterprocessEvent = 4;

Word eventOf(const HipCall& call) {
  const SpanFunction::Detail& detail = call.span.function()->detail;
  return detail.meaning == SpanFunction::Detail::Event ? call.words.at(static_cast<std::size_t>(detail.word))
                                                       : 0;
}

bool hasStream(const HipCall& call) { return call.span.function()->streamWord != SpanFunction::kNone; }

// HIP waits for the whole device before it frees memory or unloads code.
bool waitsBeforeFreeing(const HipCall& call) {
  return call.span.is(SpanRole::Memory) && !call.allocates() && !call.isAsync() && call.words[0] != 0;
}

}  // namespace

WorkOrder& HipOrder::orderOf(const OpenHipCall& open) {
  const Word handle = open.call.stream == HipCall::kThreadsStream ? open.thread : open.call.stream;
  Stream& stream = streams_[handle];
  relation_.join(stream.order, relation_.now());
  if (handle != 0 && stream.isBlocking) relation_.join(stream.order, streams_[0].order);
  if (handle != 0) return stream.order;
  for (const auto& [other, blocking] : streams_) {
    if (other != 0 && blocking.isBlocking) relation_.join(stream.order, blocking.order);
  }
  return stream.order;
}

WorkOrder HipOrder::orderOfEvent(Word event) const {
  WorkOrder order = graphs_;
  if (const auto found = events_.find(event); found != events_.end())
    relation_.join(order, found->second.order);
  return order;
}

WorkOrder HipOrder::orderOfAll() const {
  WorkOrder order;
  for (const auto& [handle, stream] : streams_) relation_.join(order, stream.order);
  return order;
}

void HipOrder::waitForAll() {
  for (const auto& [handle, stream] : streams_) relation_.learn(stream.order);
}

void HipOrder::waitFor(WorkOrder order) {
  relation_.join(order, relation_.now());
  order.gates.empty() ? relation_.learn(order) : waitForAll();
}

void HipOrder::addGate(WorkOrder& order) {
  const WorkStep gate = relation_.addStep(order);
  order.gates[gate.chain] = gate.number;
}

void HipOrder::record(Word event, const WorkOrder& order) {
  if (event == 0) return;
  Event& recorded = events_[event];
  recorded.order = order;
  relation_.join(recorded_, order);
  if (!recorded.isLocal) relation_.learn(order);
}

void HipOrder::enter(OpenHipCall& open) {
  using enum SpanRole;
  const HipCall& call = open.call;
  const SpanRole role = call.span.function()->role;
  if (waitsBeforeFreeing(call)) waitForAll();
  if (isOneOf<Wait, Poll>(role))
    open.awaited = hasStream(call)      ? orderOf(open)
                   : eventOf(call) != 0 ? orderOfEvent(eventOf(call))
                                        : orderOfAll();
  // Another thread may get the handle before these calls return.
  if (role == DestroyStream) {
    waitFor(orderOf(open));
    streams_.erase(call.stream);
  }
  if (role == DestroyEvent) events_.erase(eventOf(call));
  if (role == StreamWait) {
    relation_.join(orderOf(open), orderOfEvent(eventOf(call)));
    if (const auto event = events_.find(eventOf(call)); event == events_.end() || !event->second.isLocal)
      addGate(orderOf(open));
  }
  if (role == Enqueue && eventOf(call) != 0) record(eventOf(call), orderOf(open));
  // The program can tell when the stream has got to a callback, or to the write of a value.
  if (role == Callback || (role == Enqueue && eventOf(call) == 0)) waitFor(orderOf(open));
  if (isOneOf<Callback, ValueWait>(role)) addGate(orderOf(open));
  if (call.name() == "hipGraphLaunch") relation_.join(orderOf(open), recorded_);
}

void HipOrder::submit(const OpenHipCall& open, CheckedWork work) {
  if (hasStream(open.call) && !open.isRccls) races_.start(std::move(work), orderOf(open));
}

void HipOrder::leaveLaunch(const OpenHipCall& open) {
  const HipCall& call = open.call;
  WorkOrder& order = orderOf(open);
  // A collective's kernel waits for those of its peers.
  if (open.isRccls) addGate(order);
  if (call.name() == "hipGraphLaunch") relation_.join(graphs_, order);
  if (!call.name().starts_with("hipExt")) return;
  // The events for the kernel's start and its end.
  const std::size_t first = call.name() == "hipExtLaunchKernel" ? 8 : 11;
  record(call.words.at(first), order);
  record(call.words.at(first + 1), order);
}

void HipOrder::leave(const OpenHipCall& open) {
  using enum SpanRole;
  const HipCall& call = open.call;
  if (!call.hasSucceeded) return;
  switch (call.span.function()->role) {
    case Wait:
    case Poll: waitFor(open.awaited); break;
    case Launch: leaveLaunch(open); break;
    // HIP does not wait for a fill or a copy within the GPU, even in a function that is not named Async.
    case Copy:
      if (!open.hasWork || open.mustWait || (!call.isAsync() && open.couldHaveWaited)) waitFor(orderOf(open));
      break;
    case CreateStream: {
      const bool hasFlags = call.name().starts_with("hipStreamCreateWith");
      streams_[call.created] = {{}, !hasFlags || (call.words[1] & kNonBlockingStream) == 0};
      break;
    }
    case CreateEvent:
      events_[call.created] = {{},
                               call.name() == "hipEventCreate" || (call.words[1] & kInterprocessEvent) == 0};
      break;
    default: break;
  }
}

}  // namespace hsareplay::mock
