#include "mock_hsa/runtime/intercept_queue.h"

#include <fmt/core.h>

namespace hsareplay::mock {
namespace {

// A packet that never reaches the device. Its function is told where in the hardware's ring it would be.
bool isMarker(const AqlPacket& packet) {
  constexpr std::uint8_t kMarkerFormat = 0xfe;
  return packet.type() == PacketType::Vendor && packet.vendorFormat() == kMarkerFormat;
}

}  // namespace

struct InterceptQueue::HandlerCall {
  struct Original {
    AqlPacket packet;
    bool isPassedOn = false;
  };

  // Which of the program's packets a written one is, or null if the tool added it. A tool keeps their order,
  // but may drop some. An empty barrier could be anyone's, so it never proves that one was dropped.
  Original* recognise(const AqlPacket& packet) {
    const std::size_t next = current + (originals[current].isPassedOn ? 1 : 0);
    const bool isDistinct =
        packet.isDispatch() || std::ranges::any_of(packet.dependencies(), std::identity{}) ||
        (packet.completion() != 0 && packet.completion() != originals[current].packet.completion());
    for (std::size_t i = next; i < originals.size() && (i == next || isDistinct); ++i) {
      if (!packet.isRewriteOf(originals[i].packet)) continue;
      if (std::exchange(current, i) != i) parts = 0;
      originals[i].isPassedOn = true;
      return &originals[i];
    }
    return nullptr;
  }

  InterceptQueue& queue;
  Word first;
  std::vector<Original> originals;
  std::size_t level;  // How many handlers are still to come.
  // As in a trace, what a tool adds between two of the program's packets is counted to the earlier one.
  std::size_t current = 0;
  std::uint32_t parts = 0;
  std::size_t lowestLevel = level + 1;  // The lowest level from which the writer has been called.
};

thread_local InterceptQueue::HandlerCall* InterceptQueue::tHandlerCall = nullptr;

class InterceptQueue::Lock {
 public:
  explicit Lock(InterceptQueue& queue) : queue_(queue) {
    Scheduler& scheduler = queue.device_.context.scheduler();
    ThreadRecord& record = queue.device_.context.thread();
    while (queue.lockHolder_) {
      record.needsQueueLockOf = queue.lockHolder_;
      queue.lockWaiters_.push_back(&scheduler.currentThread());
      scheduler.block(kForever);
      std::erase(queue.lockWaiters_, &scheduler.currentThread());
    }
    record.needsQueueLockOf.reset();
    queue.lockHolder_ = scheduler.currentThreadNumber();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    tHandlerCall = queue_.call_ = nullptr;
    queue_.lockHolder_.reset();
    for (Task* waiter : queue_.lockWaiters_) queue_.device_.context.scheduler().wake(*waiter);
  }

 private:
  InterceptQueue& queue_;
};

InterceptQueue::InterceptQueue(Device& device, std::shared_ptr<Ring> proxy, const QueueIdentity& identity,
                               const RocrVersion& rocr)
    : device_(device),
      proxy_(std::move(proxy)),
      hardware_(proxy_->size, proxy_->id),
      processor_(device, hardware_, identity),
      rocr_(rocr) {
  processor_.onRetry = [this] {
    retryPending_ = false;
    ++idleRetries_;
    retryLater();
  };
}

void InterceptQueue::addHandler(Handler handler, void* data) {
  handlers_.push_back({handler, data, device_.context.site()});
}

void InterceptQueue::close() {
  const std::shared_ptr<InterceptQueue> keepAlive = shared_from_this();
  deactivate();
  processor_.halt("it is being destroyed");
  device_.handlers.awaitTurn();
}

void InterceptQueue::retryLater() {
  device_.handlers.addFunction({}, [self = weak_from_this(), &scheduler = device_.context.scheduler()] {
    const RuntimeLock locked(scheduler);
    if (const std::shared_ptr<InterceptQueue> queue = self.lock()) queue->drain();
  });
}

void InterceptQueue::ring() {
  rung_ = proxy_->abi.write_dispatch_id;
  rungBy_ = device_.context.site();
  // A doorbell that is rung from inside a handler, of any queue, is dealt with later.
  if (tHandlerCall != nullptr) return retryLater();
  drain();
}

Word InterceptQueue::validPackets(Word most) const {
  const Word end = std::min(Word{proxy_->abi.write_dispatch_id}, next_ + most);
  Word index = next_;
  for (AqlPacket packet; index < end && packet.loadFrom(proxy_->slot(index));) ++index;
  return index - next_;
}

void InterceptQueue::drain() {
  if (!active_) return;
  const Lock lock(*this);
  submitParked();
  const bool isFlat = device_.context.faults().has(protocol::RocrBug::FlatBatches);
  // What is published from here on has a doorbell of its own coming.
  const Word end = std::min(Word{proxy_->abi.write_dispatch_id}, next_ + proxy_->size);
  while (active_ && parked_.empty() && next_ < end) {
    const Word count = validPackets(isFlat ? proxy_->size : rocr_.handsBatchesToHandlers ? end - next_ : 1);
    if (count == 0) break;
    handOver(isFlat ? upToTheRingsEnd(count) : count);
  }
  if (proxy_->abi.read_dispatch_id == next_) return;
  __atomic_store_n(&proxy_->abi.read_dispatch_id, next_, __ATOMIC_RELEASE);
  device_.context.scheduler().progress();
}

Word InterceptQueue::upToTheRingsEnd(Word count) const {
  if (const Word slot = next_ % proxy_->size; slot + count > proxy_->size) {
    device_.context.reportViolation(
        {rule::kRingOverrun,
         fmt::format(
             "the runtime gives the handlers of {} a batch of {} packets from slot {} of {}, as one array: "
             "the last {} lie outside the ring",
             proxy_->name(), count, slot, proxy_->size, slot + count - proxy_->size),
         {{"rung", rungBy_}}});
    return proxy_->size - slot;
  }
  return count;
}

void InterceptQueue::handOver(Word count) {
  HandlerCall call{*this, next_, std::vector<HandlerCall::Original>(count), handlers_.size()};
  for (Word i = 0; i < count; ++i) call.originals[i].packet.loadFrom(proxy_->slot(next_ + i));
  // Handlers take one array, so a batch that wraps round the ring's end is a copy.
  std::vector<AqlPacket> staged;
  if (next_ % proxy_->size + count > proxy_->size)
    std::ranges::transform(call.originals, std::back_inserter(staged), &HandlerCall::Original::packet);
  tHandlerCall = call_ = &call;
  pass(call, staged.empty() ? static_cast<const void*>(proxy_->slot(next_)) : staged.data(), count);
  tHandlerCall = call_ = nullptr;
  for (Word i = 0; i < count; ++i) {
    if (call.originals[i].isPassedOn) continue;
    SubmittedPacket kept{.packet = call.originals[i].packet, .label{next_ + i}, .submitted = rungBy_};
    kept.label.originalCompletion = kept.packet.completion();
    processor_.submitted().noteSwappedSignal(kept);
  }
  for (; count > 0; --count) proxy_->invalidate(next_++);
}

void InterceptQueue::pass(HandlerCall& call, const void* packets, Word count) {
  if (call.level == 0) return accept(call, {static_cast<const AqlPacket*>(packets), count});
  const Registered next = handlers_[--call.level];
  {
    const InCallback inCallback(device_.context, next.site);
    next.handler(packets, count, call.first, next.data, write);
  }
  ++call.level;
}

void InterceptQueue::write(const void* packets, Word count) {
  if (tHandlerCall == nullptr) {
    static_cast<void>(
        std::fputs("hsareplay: an intercept queue's writer was called outside its handler\n", stderr));
    std::abort();
  }
  HandlerCall& call = *tHandlerCall;
  InterceptQueue& queue = call.queue;
  Context& context = queue.device_.context;
  const RuntimeLock locked(context.scheduler());
  if (!queue.rocr_.allowsRepeatedWriterCalls && call.lowestLevel <= call.level && context.checksProtocol()) {
    context.reportViolation(
        {rule::kInvalidCall,
         fmt::format("a handler of {} calls the writer a second time for one packet, which crashes ROCr {}",
                     queue.proxy_->name(), queue.rocr_.name),
         {{"registered", context.thread().handler}, {"rung", queue.rungBy_}}});
  }
  call.lowestLevel = std::min(call.lowestLevel, call.level);
  queue.pass(call, packets, count);
}

void InterceptQueue::accept(HandlerCall& call, std::span<const AqlPacket> packets) {
  const bool waitsInLine = !parked_.empty();
  for (const AqlPacket& packet : packets) {
    const HandlerCall::Original* original = call.recognise(packet);
    SubmittedPacket entry{.packet = packet, .label{call.first + call.current}, .submitted = rungBy_};
    if (original != nullptr) {
      entry.label.origin = rungBy_.origin;
      entry.label.originalCompletion = original->packet.completion();
      entry.label.rewritten = entry.label.originalCompletion != packet.completion();
      if (entry.label.rewritten) processor_.submitted().noteSwappedSignal(entry);
    } else {
      entry.label.origin = Origin::Tool;
      entry.label.part = ++call.parts;
    }
    parked_.push_back(entry);
  }
  if (!waitsInLine && active_) submitParked();
}

bool InterceptQueue::isRetryPending() {
  // The read index can trail the barrier's completion.
  if (device_.context.faults().has(protocol::RocrBug::RetryByReadIndex))
    return retryIndex_ >= hardware_.abi.read_dispatch_id;
  return retryPending_;
}

// How many of `count` parked packets fit into the hardware's ring now.
Word InterceptQueue::roomFor(Word count) {
  Injector& faults = device_.context.faults();
  const Word room = hardware_.room();
  if (faults.has(protocol::RocrBug::RetrySpins)) return std::min(count, room);
  const Word usable = room - std::min<Word>(room, isRetryPending() ? 0 : 1);
  if (count <= usable) return count;
  // A retry finds its own barrier's slot still taken, so it never has room for more than this.
  const bool fitsSomeTime = count + 2 <= hardware_.size;
  return fitsSomeTime || faults.has(protocol::RocrBug::RetryAllOrNothing) ? 0 : usable;
}

void InterceptQueue::submit(const SubmittedPacket& entry) {
  const Word index = hardware_.abi.write_dispatch_id;
  entry.packet.publishTo(hardware_.slot(index));
  hardware_.abi.write_dispatch_id = index + 1;
  processor_.ring(entry);
}

void InterceptQueue::submitParked() {
  const auto isReal = [this](const SubmittedPacket& entry) {
    return !rocr_.hasInterceptMarkers || !isMarker(entry.packet);
  };
  Word count = roomFor(static_cast<Word>(std::ranges::count_if(parked_, isReal)));
  if (count > 0) idleRetries_ = 0;
  while (!parked_.empty() && (count > 0 || !isReal(parked_.front()))) {
    const SubmittedPacket entry = parked_.front();
    parked_.pop_front();
    if (isReal(entry)) {
      submit(entry);
      --count;
    } else {
      const Word index = hardware_.abi.write_dispatch_id;
      const RuntimeUnlock unlocked(device_.context.scheduler());
      callEntry(std::bit_cast<Entry>(entry.packet.words[1]), &entry.packet, &hardware_.abi, index);
    }
  }
  if (!parked_.empty() && !isRetryPending()) submitRetry();
}

void InterceptQueue::submitRetry() {
  ThreadRecord& record = device_.context.thread();
  record.needsRoomIn = toWord(&proxy_->abi);
  while (hardware_.room() == 0 && active_) {
    device_.context.scheduler().poll();
    const RuntimeUnlock unlocked(device_.context.scheduler());
  }
  record.needsRoomIn = 0;
  if (!active_) return;
  retryIndex_ = Word{hardware_.abi.write_dispatch_id};
  retryPending_ = true;
  submit({.packet = {{HSA_PACKET_TYPE_BARRIER_AND | AqlPacket::kBarrierBit}},
          .label{.index = parked_.front().label.index, .origin = Origin::Runtime}});
}

void InterceptQueue::listUnfinished(std::vector<protocol::HangSnapshot::Work>& work) const {
  using State = protocol::HangSnapshot::Work::State;
  for (const SubmittedPacket& entry : parked_)
    work.push_back(processor_.submitted().describe(entry, State::Parked));
  const Word end = std::min(Word{proxy_->abi.write_dispatch_id}, next_ + proxy_->size);
  // A tool may keep a doorbell back while an earlier slot is unfilled, and that slot is then the cause.
  Word filled = end;
  for (AqlPacket packet; filled > next_ && !packet.loadFrom(proxy_->slot(filled - 1));) --filled;
  bool blockedBySlot = false;
  // The handlers have finished with the packets of a batch before the last one that they passed on.
  for (Word index = next_ + (call_ != nullptr ? call_->current : 0); index < end; ++index) {
    SubmittedPacket entry{.label{.index = index, .origin = rungBy_.origin}, .submitted = rungBy_};
    const bool valid = entry.packet.loadFrom(proxy_->slot(index));
    const bool inLine = !parked_.empty() || blockedBySlot;
    const State ifValid = index >= rung_ && !blockedBySlot ? State::NotRung
                          : inLine                         ? State::Behind
                                                           : State::InHandler;
    if (valid || index + 1 < std::max(rung_, filled))
      work.push_back(processor_.submitted().describe(entry, valid ? ifValid : State::Unpublished));
    blockedBySlot = blockedBySlot || !valid;
  }
  // A tool may hold packets back while the hardware's ring is busy, by lowering the write index.
  if (hardware_.abi.read_dispatch_id == hardware_.abi.write_dispatch_id) return;
  for (Word index = end; index < next_ + proxy_->size; ++index) {
    SubmittedPacket entry{.label{.index = index}, .submitted = rungBy_};
    if (!entry.packet.loadFrom(proxy_->slot(index))) break;
    work.push_back(processor_.submitted().describe(entry, State::Behind));
  }
}

void InterceptQueue::describe(protocol::HangSnapshot::Queue& queue) const {
  queue.idleRetries = idleRetries_;
  queue.awaitsRetry = retryPending_;
  queue.lockHolder = lockHolder_;
}

}  // namespace hsareplay::mock
