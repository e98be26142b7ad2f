// The way of a packet from its submission, through any tool, to the device; and a queue's indices.
#include "trace/format/detail.h"
#include "trace/state/trace_state.h"

namespace hsareplay::trace {

void TraceState::observeWork(const NestedEvent& nested) {
  const Event& event = nested.event;
  current_ = nested.id;
  if (event.origin == Origin::Runtime) return;
  if (event.kind == Kind::Packet || event.kind == Kind::Rewrite) return observePacket(nested);
  if (tracking_ != Tracking::Completion) return;
  switch (event.kind) {
    case Kind::Enter:
      if (!accessesSignalOrIndex(describe(event.function).role)) observeEntry(nested);
      return;
    case Kind::Return: return observeReturn(nested);
    case Kind::CallbackEnter:
    case Kind::CallbackReturn: return observeCallback(nested);
    case Kind::SignalSample: return observeSample(nested);
    case Kind::QueueSample:
    case Kind::SlotSample: return observeQueueSample(nested);
    case Kind::Sweep: return observeSweep(nested.id);
    case Kind::Detail: observeDeviceTime(event); return observeMissed(event);
    default: return;
  }
}

void TraceState::observePacket(const NestedEvent& nested) {
  const Event& event = nested.event;
  TracedQueue* queue = queueAt(event.words[0]);
  if (queue == nullptr || (event.kind == Kind::Rewrite && !queue->isRewritten)) return;
  const Word index = event.words[1];
  const bool reachesDevice = queue->isRewritten ? event.kind == Kind::Rewrite
                                                : event.tap == Tap::Lower || !queue->passesThroughTool();
  if (auto& slots = queue->unseenSlots.at(static_cast<std::size_t>(event.tap));
      event.kind == Kind::Packet && !slots.empty())
    slots.erase(slots.begin(), slots.upper_bound(index));
  if (!reachesDevice || !queue->passesThroughTool()) {
    if (index != queue->nextIndex) skipTo(*queue, index);
    queue->nextIndex = index + 1;
    queue->writeIndex = std::max(queue->writeIndex, index + 1);
  }
  reachesDevice ? deliver(*queue, nested) : submit(*queue, nested);
  if (tracking_ == Tracking::Completion) presumeOldComplete(*queue);
  if (!queue->submissions.empty()) dropSubmissions(*queue);
}

void TraceState::submit(TracedQueue& queue, const NestedEvent& nested) {
  const Event& event = nested.event;
  Submission& submission = queue.submissions.emplace_back();
  submission.event = nested.id;
  submission.index = event.words[1];
  submission.aql = trace::packetOf(event);
  submission.origin = event.origin;
  submission.tap = event.tap;
  // The upper tap sees a packet that a tool has put into the program's ring only after the lower tap has.
  if (submission.index < queue.handled) return;
  addProducer(submission, submission.aql.completion(),
              {.queue = queue.handle, .submitted = submission.index});
}

void TraceState::deliver(TracedQueue& queue, const NestedEvent& nested) {
  const Event& event = nested.event;
  const Word index = event.words[1];
  TracedPacket& packet = packet_.emplace();
  packet.event = nested.id;
  packet.position = queue.isRewritten ? queue.nextPosition : index;
  packet.aql = trace::packetOf(event);
  packet.label = {.index = index, .origin = event.origin};
  packet.origin = event.origin;
  queue.handled = index + 1;
  if (const OpenCall* call = nested.parent;
      call != nullptr && call->kind == Kind::Enter && describe(call->function).role == Role::Store) {
    packet.isBeyondDoorbell = call->args[1] < index;
    queue.rung = std::max(queue.rung, call->args[1] + 1);
  }

  // Handlers pass on a packet of the program's at most once. Whatever else they write is the tool's.
  if (queue.isRewritten && event.words[2] == 0) queue.addedParts = 0;
  Submission* submission = queue.submissionAt(index);
  if (submission != nullptr && !submission->forwarded &&
      (!queue.isRewritten || packet.aql.isRewriteOf(submission->aql))) {
    packet.original = submission->event;
    packet.label.originalCompletion = submission->aql.completion();
    packet.label.rewritten = packet.label.originalCompletion != packet.aql.completion();
    if (queue.isRewritten) packet.label.origin = Origin::Program;
    submission->forwarded = packet;
  } else if (queue.isRewritten) {
    packet.label = {.index = index, .part = ++queue.addedParts, .origin = Origin::Tool};
  }

  if (packet.position != queue.nextPosition) {
    finishBefore(queue, ~Word{0});
    queue.started = packet.position;
    settle();
  }
  queue.nextPosition = packet.position + 1;
  if (tracking_ != Tracking::Completion) return;
  // A tool may move the program's signal to any packet that it writes for the submission.
  submission = queue.submissionAt(index);
  const bool carriesItsSignal = submission != nullptr && submission->completion &&
                                submission->aql.completion() == packet.aql.completion();
  const bool isGate = packet.aql.type() == PacketType::BarrierAnd &&
                      std::ranges::count(packet.aql.dependencies(), packet.aql.completion()) > 0;
  addProducer(queue.packets.emplace_back(packet), packet.aql.completion(),
              {queue.handle, carriesItsSignal ? std::optional(index) : std::nullopt, packet.position,
               isGate ? std::optional(packet.event) : std::nullopt});
}

// Packets are missing only if the device was too fast for capture, so what came before them is taken as done.
void TraceState::skipTo(TracedQueue& queue, Word index) {
  finishBefore(queue, ~Word{0});
  while (!queue.submissions.empty()) dropSubmission(queue);
  queue.nextIndex = queue.handled = index;
  settle();
}

void TraceState::forgetQueue(Word handle) {
  if (TracedQueue* queue = queueAt(handle)) skipTo(*queue, 0);
  queues_.erase(handle);
}

void TraceState::dropSubmission(TracedQueue& queue) {
  const Submission& oldest = queue.submissions.front();
  decrement(oldest.aql.completion(), oldest, {.queue = queue.handle, .submitted = oldest.index});
  queue.submissions.pop_front();
}

void TraceState::dropSubmissions(TracedQueue& queue) {
  // Ample for the slots of a ring, and for the packets that an intercept queue parks.
  const Word most = 2 * queue.size + kMayStillRun;
  while (!queue.submissions.empty()) {
    const Submission& oldest = queue.submissions.front();
    const bool isHandled = oldest.index + 1 < queue.handled || oldest.isComplete;
    const bool isInUse =
        oldest.completion || (!queue.packets.empty() && queue.packets.front().label.index <= oldest.index);
    if ((!isHandled || isInUse) && queue.submissions.size() <= most) return;
    dropSubmission(queue);
  }
}

void TraceState::observeMissed(const Event& event) {
  const auto* missed = factOf<fb::MissedPackets>(event);
  TracedQueue* queue = missed != nullptr ? queueAt(missed->queue()) : nullptr;
  if (queue == nullptr) return;
  const Word next = missed->first() + missed->count();
  auto& slots = queue->unseenSlots.at(static_cast<std::size_t>(event.tap));
  slots.erase(slots.begin(), slots.lower_bound(next));
  // The other tap may have recorded these packets and later ones.
  if (next > queue->nextIndex) skipTo(*queue, next);
  queue->writeIndex = std::max(queue->writeIndex, next);
}

void TraceState::observeDeviceTime(const Event& event) {
  const auto* time = factOf<fb::DeviceTime>(event);
  const TracedQueue* timed = time != nullptr ? queue(time->queue()) : nullptr;
  if (timed == nullptr) return;
  const Submission* submission = timed->submissionAt(time->index());
  if (timed->passesThroughTool() && (submission == nullptr || !submission->forwarded)) return;
  toProve_.emplace_back(timed->handle,
                        timed->passesThroughTool() ? submission->forwarded->position : time->index());
  settle();
}

void TraceState::observeIndex(const OpenCall& call, Word result) {
  const Function& function = describe(call.function);
  // What a tool passes on has been seen above it.
  TracedQueue* queue =
      call.tap == Tap::Lower && call.origin == Origin::Program ? nullptr : queueAt(call.args[0]);
  if (queue == nullptr) return;
  if (function.role == Role::LoadReadIndex) queue->readIndex = std::max(queue->readIndex, result);
  if (!writesIndex(function.role)) return;
  // The calls of several threads can return in another order than they took effect.
  const Word after =
      valueAfterWrite(function.role, result, operandOfWrite(function, call.args), expectedByWrite(call.args));
  queue->writeIndex = function.role == Role::StoreWriteIndex ? after : std::max(queue->writeIndex, after);
}

void TraceState::observeQueueSample(const NestedEvent& nested) {
  const Event& event = nested.event;
  TracedQueue* queue = queueAt(event.words[0]);
  if (queue == nullptr) return;
  const auto tap = static_cast<std::size_t>(event.tap);
  if (event.kind == Kind::SlotSample) {
    queue->unseenSlots.at(tap)[event.words[1]] = {nested.id, event.origin, trace::packetOf(event)};
    return;
  }
  queue->samples.at(tap) = {event.words[1], event.words[2]};
  queue->readIndex = std::max(queue->readIndex, event.words[1]);
  const std::optional<HeaderSample> headers = HeaderSample::of(event);
  const bool areDevices =
      headers && event.tap == queue->deviceTap() && headers->beneath.has_value() == queue->isRewritten;
  if (areDevices) queue->headers = headers;
  if (!queue->isRewritten) proveRead(*queue, std::max(event.words[1], areDevices ? headers->takenEnd : 0));
}

}  // namespace hsareplay::trace
