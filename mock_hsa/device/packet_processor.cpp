#include "mock_hsa/device/packet_processor.h"

#include <fmt/core.h>

namespace hsareplay::mock {

using trace::AqlPacket;
using trace::PacketType;

PacketProcessor::PacketProcessor(Context& context, Signals& signals, DeviceClock& clock,
                                 PacketEffects& effects, amd_queue_t& queue, Word serial)
    : context_(context),
      signals_(signals),
      clock_(clock),
      effects_(effects),
      queue_(queue),
      serial_(serial),
      slots_(static_cast<Word*>(queue.hsa_queue.base_address)),
      size_(queue.hsa_queue.size) {}

PacketProcessor::~PacketProcessor() { halt(); }

void PacketProcessor::halt() {
  halted_ = true;
  watch_.clear();
  Scheduler& scheduler = context_.scheduler();
  for (Running& running : running_) scheduler.cancel(running);
  scheduler.cancel(retirer_);
  scheduler.cancel(*this);
}

Word* PacketProcessor::slot(Word index) const { return slots_ + (index & (size_ - 1)) * trace::kPacketWords; }

Value PacketProcessor::valueOf(Word signal) const {
  const Signal* memory = signals_.memoryOf(signal);
  return memory != nullptr ? memory->value() : 0;
}

void PacketProcessor::ring(Word value) {
  context_.note(Happening::Doorbell, serial_, value);
  rung_ = std::max(rung_, value + 1);
  backoff_.reset();
  wakeIfRung();
}

void PacketProcessor::wakeIfRung() {
  if (!halted_ && launched_ < rung_) context_.scheduler().wake(*this);
}

void PacketProcessor::lookAgainLater() {
  context_.scheduler().wakeAt(*this, context_.scheduler().now() + backoff_.next(), TimerKind::Poll);
}

void PacketProcessor::step() {
  watch_.clear();
  // A slot that has not been retired still holds the packet of the lap before.
  if (launched_ >= rung_ || launched_ >= retired_ + size_) return;
  AqlPacket packet;
  if (!packet.loadFrom(slot(launched_))) return lookAgainLater();
  if (packet.hasBarrierBit() && !running_.empty()) return;
  if (const auto hold = held_.find(launched_); hold != held_.end() && !(hold->second && packet.isDispatch()))
    return;

  if (packet.type() > PacketType::BarrierOr || packet.type() == PacketType::AgentDispatch) {
    context_.reportViolation(fmt::format("packet {} of a queue has type {}, which a GPU cannot run",
                                         launched_, packet.words[0] & 0xff));
    return halt();
  }
  if (packet.isReleased([&](Word signal) { return valueOf(signal); })) return launch(packet);
  for (const Word dependency : packet.dependencies()) {
    if (Signal* signal = signals_.memoryOf(dependency)) watch_.add(*signal);
  }
  if (watch_.needsPolling()) lookAgainLater();
}

void PacketProcessor::launch(const AqlPacket& packet) {
  if (spare_.empty()) spare_.emplace_back(*this);
  running_.splice(running_.end(), spare_, spare_.begin());
  Running& running = running_.back();
  running.place = std::prev(running_.end());
  running.packet = packet;
  running.index = launched_++;
  running.startTime = context_.timestamp();
  context_.note(Happening::Launch, serial_, running.index, packet.header());

  Scheduler& scheduler = context_.scheduler();
  if (!packet.isDispatch()) {
    scheduler.wake(running);
  } else {
    context_.countDispatch();
    if (!held_.contains(running.index))
      scheduler.wakeAt(running, scheduler.now() + clock_.kernelTime(), TimerKind::Work);
  }
  backoff_.reset();
  scheduler.wake(retirer_);
  wakeIfRung();
}

void PacketProcessor::complete(Running& running) {
  const PacketEffects::Outcome outcome = effects_.apply(running.packet);
  if (outcome.kind == PacketEffects::Outcome::Waiting)
    return context_.scheduler().wakeAt(running, context_.scheduler().now() + backoff_.next(),
                                       TimerKind::Poll);
  if (outcome.kind == PacketEffects::Outcome::Fault)
    return context_.reportViolation(fmt::format("a packet cannot reach {:#x}", outcome.address));
  context_.note(Happening::Completion, serial_, running.index);
  signals_.complete(running.packet.completion(), running.startTime);
  spare_.splice(spare_.begin(), running_, running.place);
  if (running_.empty()) wakeIfRung();
}

void PacketProcessor::retire() {
  const bool wasFull = launched_ >= retired_ + size_;
  for (; retired_ < launched_; ++retired_)
    __atomic_store_n(reinterpret_cast<std::uint16_t*>(slot(retired_)), std::uint16_t{HSA_PACKET_TYPE_INVALID},
                     __ATOMIC_RELAXED);
  __atomic_store_n(&queue_.read_dispatch_id, retired_, __ATOMIC_RELEASE);
  context_.note(Happening::ReadIndex, serial_, retired_);
  context_.scheduler().progress();
  if (wasFull) wakeIfRung();
}

void PacketProcessor::listPending(std::vector<PendingWork>& pending) const {
  using State = PendingWork::State;
  const auto add = [&](State state, Word index, const AqlPacket& packet) -> PendingWork& {
    return pending.emplace_back(PendingWork{state, toWord(&queue_), index, packet, packet.completion()});
  };
  for (const Running& running : running_)
    add(held_.contains(running.index) ? State::Held : State::Running, running.index, running.packet);

  const Word end = std::min(std::max(rung_, Word{queue_.write_dispatch_id}), retired_ + size_);
  for (Word index = launched_; index < end; ++index) {
    AqlPacket packet;
    const bool valid = packet.loadFrom(slot(index));
    if (!valid) {
      if (index < rung_) add(State::Unpublished, index, {});
    } else if (index >= rung_) {
      add(State::NotRung, index, packet);
    } else if (index > launched_ || (packet.hasBarrierBit() && !running_.empty())) {
      add(State::Behind, index, packet);
    } else {
      PendingWork& work = add(held_.contains(index) ? State::Held : State::Blocked, index, packet);
      for (const Word signal : packet.dependencies()) {
        if (signal != 0 && !packet.accepts(valueOf(signal))) work.blockers.push_back(signal);
      }
    }
  }
}

}  // namespace hsareplay::mock
