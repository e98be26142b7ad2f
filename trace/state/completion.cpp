// What proves a packet or a copy complete. No event says so, and work is kept until one of these shows it:
//
// - Its signal is seen lower than the host left it: by a load, a wait, a handler or a sample. A drop from 2
//   to 1 counts, but names its work only if the work that shares the signal completes in order.
// - Its time on the device was measured.
// - A later packet of its queue that has the barrier bit has started, as the read index or its header shows.
//   For a barrier, any later packet will do.
// - Work that depended on its signal has completed.
// - Its queue is destroyed, its code is unloaded, or the queue has moved on far beyond it.
//
// Giving a signal a new value, or destroying it, proves nothing: doing so too early is a cause of hangs.
//
// A gate (see Producer) cannot lower its signal to 0, and still counts towards it after a new value.
#include "trace/format/recorded_call.h"
#include "trace/state/trace_state.h"

namespace hsareplay::trace {

const Submission* TraceState::submissionOwedBy(const Producer& producer) const {
  const TracedQueue* owner = queue(producer.queue);
  if (owner == nullptr || producer.device || !producer.submitted) return nullptr;
  return owner->submissionAt(*producer.submitted);
}

bool TraceState::stillDependsOn(Word handle, EventId work, bool waitsForZero) const {
  const TracedSignal* dependency = signal(handle, work);
  if (dependency == nullptr) return false;
  // The signal's earlier zeroes were for earlier gates.
  if (dependency->gates > 0 &&
      std::ranges::find(dependency->producers, work, &Producer::gate) != dependency->producers.end())
    return true;
  const EventId renewed = waitsForZero ? dependency->reused : dependency->overwritten;
  return renewed < work || renewed < lastSweep_;
}

// Copies are taken to complete in order, unless one waits for a signal.
bool TraceState::cannotPass(const Producer& later, const Producer& earlier) const {
  if (later.queue != earlier.queue) return false;
  const TracedQueue* owner = queue(later.queue);
  if (owner == nullptr) {
    const auto copy = copies_.find(CopyId{earlier.device.value_or(earlier.submitted.value_or(0))});
    if (copy == copies_.end()) return true;
    const OpenCall& call = copy->second.call;
    return recordedCall(describe(call.function), call.args, call.inputs).count(Usage::Dependencies) == 0;
  }
  const auto packetOf = [&](const Producer& producer) {
    if (const TracedPacket* packet = producer.device ? owner->packetAt(*producer.device) : nullptr)
      return packet->aql;
    const Submission* submission = producer.submitted ? owner->submissionAt(*producer.submitted) : nullptr;
    return submission != nullptr ? submission->aql : AqlPacket{};
  };
  return packetOf(later).hasBarrierBit() || packetOf(earlier).isBarrier();
}

// A producer with both parts replaces the one that had only the submission.
void TraceState::addProducer(TracedWork& work, Word handle, const Producer& producer) {
  TracedSignal* signal = handle != 0 ? signalAt(handle) : nullptr;
  if (signal == nullptr) return;
  work.completion = signal->id;
  signal->produced = work.event;
  signal->gates += producer.gate ? 1 : 0;
  awaitSweep(handle, *signal);
  const auto append = [&](const Producer& next) {
    signal->completesInOrder =
        signal->producers.empty() || (signal->completesInOrder && cannotPass(next, signal->producers.back()));
    signal->producers.push_back(next);
  };
  if (!producer.submitted || !producer.device) return append(producer);
  const auto owed =
      std::ranges::find_if(signal->producers.rbegin(), signal->producers.rend(), [&](const Producer& one) {
        return one.queue == producer.queue && one.submitted == producer.submitted && !one.device;
      });
  if (owed != signal->producers.rend()) {
    *owed = producer;
  } else {
    append({.queue = producer.queue, .device = producer.device, .gate = producer.gate});
  }
}

// The work no longer counts towards the signal. Nothing else could prove a copy complete, so a copy goes.
void TraceState::release(TracedSignal& signal, const std::deque<Producer>::iterator& position) {
  const Producer producer = *position;
  signal.producers.erase(position);
  signal.gates -= producer.gate ? 1 : 0;
  if (producer.queue == 0) {
    for (const std::optional<Word>& copy : {producer.submitted, producer.device}) {
      if (copy) copies_.erase(CopyId{*copy});
    }
  } else if (TracedQueue* queue = queueAt(producer.queue)) {
    if (Submission* submission = producer.submitted ? queue->submissionAt(*producer.submitted) : nullptr)
      submission->completion = {};
    if (TracedPacket* packet = producer.device ? queue->packetAt(*producer.device) : nullptr)
      packet->completion = {};
  }
}

void TraceState::releaseAll(TracedSignal& signal) {
  while (!signal.producers.empty()) release(signal, signal.producers.begin());
  signal.unattributed = 0;
}

// Any work may have decremented the value that is replaced, except the gates that it kept shut. If the value
// can have been 0, the first gate of each queue may have passed.
void TraceState::releaseOverwritten(TracedSignal& signal) {
  if (signal.gates == 0) return releaseAll(signal);
  const Word others = signal.producers.size() - signal.gates;
  const bool mayHaveOpened = asWord(signal.value) <= others;
  std::vector<Word> passedQueues;
  for (std::size_t i = 0; (others > 0 || mayHaveOpened) && i < signal.producers.size();) {
    const Producer& producer = signal.producers[i];
    if (producer.gate && (!mayHaveOpened || std::ranges::count(passedQueues, producer.queue) > 0)) {
      ++i;
      continue;
    }
    if (producer.gate) passedQueues.push_back(producer.queue);
    release(signal, signal.producers.begin() + static_cast<std::ptrdiff_t>(i));
  }
  signal.unattributed = 0;
}

// `which` has the one part by which the work is known.
void TraceState::decrement(Word handle, const TracedWork& work, const Producer& which) {
  TracedSignal* signal = work.completion ? signalAt(handle) : nullptr;
  if (signal == nullptr) return;
  const auto producer = std::ranges::find_if(signal->producers, [&](const Producer& one) {
    return one.queue == which.queue &&
           (which.device ? one.device == which.device : one.submitted == which.submitted);
  });
  if (producer != signal->producers.end()) decrement(*signal, producer);
}

void TraceState::decrement(TracedSignal& signal, const std::deque<Producer>::iterator& producer) {
  if (producer->gate) {
    signal.value = std::min<std::int64_t>(signal.value, 0);
    signal.gatePassed = current_;
  }
  signal.value = asSigned(asWord(signal.value) - 1);
  signal.completedSince = true;
  if (signal.unattributed > 0) --signal.unattributed;
  release(signal, producer);
}

// A reading that began before a write may be older than the write.
void TraceState::see(Word handle, std::int64_t value, EventId asOf) {
  TracedSignal* signal = signalAt(handle, asOf);
  if (signal == nullptr || signal->written > asOf) return;
  const std::deque<Producer>& producers = signal->producers;
  // Other processes raise and lower a shared signal, so it proves only the work that it has no count left
  // for.
  if (signal->isShared && signal->produced <= asOf)
    signal->value = std::max<std::int64_t>(value, producers.empty() ? value : std::ssize(producers));
  if (signal->value <= value) return;
  // Only the host can have lowered it so far, by a store that has yet to return or that is no call.
  if (signal->gates > 0 && signal->gates == producers.size() && value >= 0) return;
  const Word drop = asWord(signal->value) - asWord(value);
  if (drop < producers.size() && !signal->completesInOrder) {
    // Later evidence may show which work it was. Only to bound what is kept is the oldest taken for it.
    signal->unattributed = std::max(signal->unattributed, drop);
    signal->completedSince = true;
    while (signal->unattributed > kMayStillRun && !producers.empty()) proveOldest(*signal, false);
    return settle();
  }
  const bool isCertain = drop >= producers.size() || producers.front().queue != 0;
  while (signal->value > value && !producers.empty()) proveOldest(*signal, isCertain);
  signal->value = std::min(signal->value, value);
  settle();
}

void TraceState::attribute(Word handle, std::size_t producer) {
  if (TracedSignal* signal = signalAt(handle); signal != nullptr && producer < signal->producers.size())
    prove(*signal, producer, false);
}

// Nothing more is concluded from a guess.
void TraceState::prove(TracedSignal& signal, std::size_t index, bool isCertain) {
  const Producer producer = signal.producers[index];
  std::optional<Word> place = producer.device;
  TracedQueue* queue = queueAt(producer.queue);
  if (Submission* owed = queue != nullptr && !place && producer.submitted
                             ? queue->submissionAt(*producer.submitted)
                             : nullptr) {
    owed->isComplete = true;
    if (owed->forwarded) place = owed->forwarded->position;
  }
  if (const auto copy = producer.queue == 0 && place ? copies_.find(CopyId{*place}) : copies_.end();
      copy != copies_.end() && isCertain)
    proveDependencies(copy->second);
  decrement(signal, signal.producers.begin() + static_cast<std::ptrdiff_t>(index));
  if (queue == nullptr || !place) return;
  if (isCertain) {
    toProve_.emplace_back(producer.queue, *place);
  } else if (TracedPacket* packet = queue->packetAt(*place)) {
    packet->isComplete = true;
  }
}

// A dependency has been 0, which it can have become only if all its work has completed.
void TraceState::proveDependency(Word handle, EventId work) {
  const TracedSignal* dependency = handle != 0 ? signal(handle, work) : nullptr;
  if (dependency != nullptr && dependency->overwritten < work && !dependency->producers.empty() &&
      dependency->gates == 0 && dependency->value == std::ssize(dependency->producers))
    reachedZero_.push_back(handle);
}

void TraceState::proveDependencies(const TracedCopy& copy) {
  const ApiCall call = recordedCall(describe(copy.call.function), copy.call.args, copy.call.inputs);
  for (std::size_t i = 0; i < call.count(Usage::Dependencies); ++i)
    proveDependency(call.value(Usage::Dependencies, i), copy.event);
}

void TraceState::finishCopy(CopyId id) {
  const auto entry = copies_.extract(id);
  const TracedCopy& copy = entry.mapped();
  proveDependencies(copy);
  Producer which;
  (copy.reachesRuntime ? which.device : which.submitted) = number(copy.event);
  decrement(copy.completionHandle(), copy, which);
}

void TraceState::finish(TracedQueue& queue, TracedPacket& packet) {
  if (std::exchange(packet.isComplete, true)) return;
  decrement(packet.aql.completion(), packet, {.queue = queue.handle, .device = packet.position});
  if (packet.aql.type() != PacketType::BarrierAnd && !packet.aql.isDispatch()) return;
  for (const Word dependency : packet.aql.dependencies()) proveDependency(dependency, packet.event);
}

// Finishes the packets below the position, and drops the complete ones that no longer follow another.
void TraceState::finishBefore(TracedQueue& queue, Word position) {
  for (; !queue.packets.empty(); queue.packets.pop_front()) {
    TracedPacket& oldest = queue.packets.front();
    if (oldest.position < position) finish(queue, oldest);
    if (!oldest.isComplete) return;
    if (Submission* submission = queue.submissionAt(oldest.label.index)) {
      ++submission->completedParts;
      submission->isComplete = submission->isComplete || oldest.original.has_value();
    }
  }
}

// The device launches packets in order, and has launched this one.
void TraceState::start(TracedQueue& queue, Word position) {
  if (queue.packets.empty()) return;
  const Word last = std::min(position, queue.packets.back().position);
  for (queue.started = std::max(queue.started, queue.packets.front().position); queue.started <= last;
       ++queue.started) {
    if (TracedPacket* previous = queue.packetAt(queue.started - 1);
        previous != nullptr && previous->aql.isBarrier())
      finish(queue, *previous);
    const TracedPacket* packet = queue.packetAt(queue.started);
    if (packet == nullptr) return;
    if (packet->aql.hasBarrierBit()) finishBefore(queue, queue.started);
  }
}

// The device has taken the packet before `readIndex`. That proves a kernel launched, and not complete.
void TraceState::proveRead(TracedQueue& queue, Word readIndex) {
  // A device may advance its read index past a barrier that it has yet to launch.
  const TracedPacket* last = queue.packetAt(readIndex - 1);
  const Word launched = last != nullptr && !last->aql.isDispatch() ? readIndex - 1 : readIndex;
  if (launched > 0) start(queue, launched - 1);
  finishBefore(queue, 0);
  settle();
}

// This bounds what is kept of a program that never looks at its signals.
void TraceState::presumeOldComplete(TracedQueue& queue) {
  // An intercept queue can park a ring's worth of packets, beyond those in the hardware's ring.
  const Word room = queue.isRewritten ? 2 * queue.size : queue.size;
  const Word overwritten = queue.nextIndex - std::min(queue.nextIndex, room);
  const Word passed = queue.isRewritten ? overwritten : std::max(queue.readIndex, overwritten);
  while (queue.packets.size() > 1 && queue.packets.front().label.index + kMayStillRun < passed) {
    TracedPacket& oldest = queue.packets.front();
    // Later kernels without the barrier bit can pass one that never ends. Its signal will tell.
    if (oldest.completion && !queue.packets[1].aql.hasBarrierBit() &&
        oldest.label.index + kMayStillRun >= overwritten)
      break;
    finish(queue, oldest);
    finishBefore(queue, 0);
  }
  settle();
}

void TraceState::proveUnloaded(const AddressRange& code) {
  for (auto& [handle, queue] : queues_) {
    for (const TracedPacket& packet : queue.packets) {
      if (packet.aql.isDispatch() && packet.aql.words[AqlPacket::kKernelObject] - code.address < code.size)
        toProve_.emplace_back(handle, packet.position);
    }
  }
  settle();
}

// Chains of dependencies can be long, so their conclusions are drawn from lists and not by recursion.
void TraceState::drawConclusions() {
  while (!toProve_.empty() || !reachedZero_.empty()) {
    if (!reachedZero_.empty()) {
      TracedSignal* signal = signalAt(reachedZero_.back());
      reachedZero_.pop_back();
      while (signal != nullptr && !signal->producers.empty()) proveOldest(*signal, true);
      continue;
    }
    const auto [handle, position] = toProve_.back();
    toProve_.pop_back();
    TracedQueue* queue = queueAt(handle);
    if (queue == nullptr) continue;
    start(*queue, position);
    if (TracedPacket* packet = queue->packetAt(position)) finish(*queue, *packet);
    finishBefore(*queue, 0);
    dropSubmissions(*queue);
  }
}

}  // namespace hsareplay::trace
