#include "mock_hsa/device/packet_processor.h"

#include <fmt/core.h>

namespace hsareplay::mock {

using trace::AqlPacket;
using Work = trace::Scene::Work;

PacketProcessor::PacketProcessor(Device& device, Ring& ring, const QueueIdentity& identity)
    : device_(device),
      context_(device.context),
      scheduler_(device.context.scheduler()),
      ring_(ring),
      identity_(identity),
      ledger_(device, ring, identity.handle) {
  object = retirer_.object = toPointer<const void>(identity.handle);
}

void PacketProcessor::halt(const std::string& why) {
  if (halted_) return;
  halted_ = why;
  watch_.clear();
  for (Running& running : running_) {
    scheduler_.cancel(running);
    device_.fates.forget(running);
    context_.debugger().forget(running);
    context_.test().forget(running);
    device_.signals.release(running.entry.packet.completion());
    endFiniteTime(running);
  }
  for (Word position = launched_; position < ledger_.end(); ++position) {
    device_.signals.release(ledger_[position].packet.completion());
    for (const Word signal : ledger_[position].packet.dependencies()) device_.signals.release(signal);
  }
  context_.debugger().forget(*this);
  scheduler_.cancel(retirer_);
  scheduler_.cancel(*this);
}

Value PacketProcessor::valueOf(Word signal) const {
  const Signal* memory = device_.signals.memoryOf(signal);
  return memory != nullptr ? memory->value() : 0;
}

void PacketProcessor::ring(Word value, const Deed& deed) {
  context_.note(Happening::Doorbell, identity_.serial, value);
  rung_ = std::max(rung_, value + 1);
  rungBy_ = deed;
  if (!halted_) ledger_.addFromRing(rung_, deed);
  backoff_.reset();
  wakeIfRung();
}

void PacketProcessor::ring(const LedgerEntry& entry) {
  if (!halted_) ledger_.add(entry);
  ring(rung_, entry.submitted);
}

void PacketProcessor::wakeIfRung() {
  if (!halted_ && launched_ < rung_) scheduler_.wake(*this);
}

void PacketProcessor::lookAgainLater() {
  scheduler_.wakeAt(*this, scheduler_.now() + backoff_.next(), TimerKind::Poll);
}

bool PacketProcessor::isStalled() {
  if (context_.faults().isEmpty()) return false;
  if (const Word index = ledger_[launched_].index; std::exchange(stallDecidedFor_, index) != index) {
    const Word time = context_.faults().stallAt(ring_.id, index);
    stalledUntil_ = time == Fault::kAll ? kForever : scheduler_.now() + time;
  }
  if (scheduler_.now() >= stalledUntil_) return false;
  if (stalledUntil_ != kForever) scheduler_.wakeAt(*this, stalledUntil_, TimerKind::Work);
  return true;
}

std::optional<bool> PacketProcessor::holdOn(const LedgerEntry& entry) const {
  const auto hold = entry.origin != Origin::Runtime ? held_.find({entry.index, entry.part}) : held_.end();
  return hold != held_.end() ? std::optional(hold->second && entry.packet.isDispatch()) : std::nullopt;
}

void PacketProcessor::step() {
  watch_.clear();
  if (launched_ >= rung_ || launched_ >= ledger_.first() + ring_.size) return;
  ledger_.addFromRing(rung_, rungBy_);
  if (launched_ == ledger_.end()) return lookAgainLater();
  const LedgerEntry& entry = ledger_[launched_];
  const AqlPacket& packet = entry.packet;
  if ((packet.hasBarrierBit() && !running_.empty()) || holdOn(entry) == false || isStalled()) return;
  if (packet.isDispatch() && context_.debugger().keepsFromLaunching(*this)) return;
  if (!context_.checksProtocol() && !flawOf(packet, device_.loader).empty())
    return context_.violation() ? halt("it was misused") : fail({HSA_STATUS_ERROR_INVALID_PACKET_FORMAT});

  if (packet.isReleased([&](Word signal) { return valueOf(signal); })) return launch(entry);
  for (const Word dependency : packet.dependencies()) {
    if (Signal* signal = device_.signals.memoryOf(dependency)) watch_.add(*signal);
  }
  if (watch_.needsPolling()) lookAgainLater();
}

void PacketProcessor::launch(const LedgerEntry& entry) {
  if (spare_.empty()) spare_.emplace_back(*this);
  running_.splice(running_.end(), spare_, spare_.begin());
  Running& running = running_.back();
  running.place = std::prev(running_.end());
  running.entry = entry;
  running.object = toPointer<const void>(entry.packet.completion());
  running.position = launched_++;
  running.startTime = context_.timestamp();
  running.fate = {};
  running.hasTrapped = false;
  running.awaitedAddress = 0;
  running.backoff.reset();
  context_.note(Happening::Launch, identity_.serial, running.position, entry.packet.header());
  for (const Word signal : entry.packet.dependencies()) device_.signals.release(signal);

  if (entry.packet.isDispatch()) {
    startKernel(running);
  } else {
    scheduler_.wake(running);
  }
  backoff_.reset();
  scheduler_.wake(retirer_);
  wakeIfRung();
}

void PacketProcessor::startKernel(Running& running) {
  ++context_.tally().dispatches;
  if (device_.fates.isScripted()) {
    const Symbol* kernel = device_.loader.kernelAt(running.entry.packet.words[AqlPacket::kKernelObject]);
    running.fate = device_.fates.start(kernel != nullptr ? kernel->code.name : "");
  }
  if (const auto measured = durations_.extract({running.entry.index, running.entry.part});
      measured && running.fate.duration == 0)
    running.fate.duration = measured.mapped();
  if (const auto doom = doomed_.find({running.entry.index, running.entry.part}); doom != doomed_.end()) {
    running.fate.mishap = doom->second;
  } else if (running.fate.endless || holdOn(running.entry)) {
    return;
  }
  running.isFinite = running.entry.origin == Origin::Program;
  context_.finiteKernels += running.isFinite ? 1 : 0;
  const Nanoseconds duration =
      running.fate.duration != 0 ? running.fate.duration : device_.clock.kernelTime();
  scheduler_.wakeAt(running, scheduler_.now() + duration, TimerKind::Work);
}

void PacketProcessor::endFiniteTime(Running& running) {
  context_.finiteKernels -= std::exchange(running.isFinite, false) ? 1 : 0;
}

void PacketProcessor::raise(const std::optional<trace::PacketLabel>& packet, const Mishap& mishap) {
  if (halted_) return;
  if (!packet) return fail(mishap);
  doomed_[{packet->index, packet->part}] = mishap;
  for (Running& running : running_) {
    if (running.entry.index != packet->index || running.entry.part != packet->part) continue;
    running.fate.mishap = mishap;
    scheduler_.wake(running);
  }
}

void PacketProcessor::fail(const Mishap& mishap) {
  retire();
  failed_ = true;
  halt(device_.errors.raise(identity_, mishap));
}

bool PacketProcessor::staysForDebugger(Running& running) {
  DebuggerHold& debugger = context_.debugger();
  if (running.fate.mishap && stopReasonsOf(*running.fate.mishap) != 0 &&
      !std::exchange(running.hasTrapped, true))
    debugger.trap(idOf(running));
  if (debugger.keepsRunning(idOf(running), running)) return true;
  if (running.hasTrapped && debugger.takeDismissal(idOf(running))) {
    running.fate.mishap.reset();
    running.hasTrapped = false;
  }
  return false;
}

std::vector<RunningKernel> PacketProcessor::runningKernels() const {
  std::vector<RunningKernel> kernels;
  for (const Running& running : running_) {
    if (!running.entry.packet.isDispatch() || (halted_ && !failed_)) continue;
    kernels.push_back(
        {.id = idOf(running),
         .queue = identity_.handle,
         .index = running.position,
         .packetAddress = toWord(ring_.slot(running.position)),
         .packet = running.entry.packet,
         .waves = running.fate.waves != nullptr ? *running.fate.waves : WaveScript{},
         .stopReasons = running.hasTrapped ? stopReasonsOf(running.fate.mishap.value_or(Mishap{})) : 0,
         .awaitsDebugger = context_.debugger().hasTrapped(idOf(running))});
  }
  return kernels;
}

void PacketProcessor::complete(Running& running) {
  endFiniteTime(running);
  if (context_.test().keepsBack(running)) return;
  if (running.entry.packet.isDispatch() && staysForDebugger(running)) return;
  if (running.fate.mishap) return fail(*running.fate.mishap);
  if (!device_.fates.hasPeers(running.fate, running)) return;
  const PacketEffects::Outcome outcome = context_.script().hasKernelArguments
                                             ? device_.effects.apply(running.entry.packet)
                                             : PacketEffects::Outcome{};
  if (outcome.kind == PacketEffects::Outcome::Fault) {
    running.fate.mishap = Mishap{.address = outcome.address};
    return scheduler_.wake(running);
  }
  if (outcome.kind == PacketEffects::Outcome::Waiting) {
    running.awaitedAddress = outcome.address;
    return scheduler_.wakeAt(running, scheduler_.now() + running.backoff.next(), TimerKind::Poll);
  }

  try {
    device_.counters.apply(identity_.agent, running.entry.packet, running.fate.counters);
  } catch (const Unreachable& fault) {
    return fail({0, fault.address});
  }

  context_.note(Happening::Completion, identity_.serial, running.position);
  if (running.entry.origin == Origin::Tool) noteOvertaking(running);
  if (context_.test().isWatched()) tellTest(running);
  device_.fates.finish(running.fate);
  device_.signals.release(running.entry.packet.completion());
  device_.signals.complete(running.entry.packet.completion(), running.startTime);
  scheduler_.progress();
  spare_.splice(spare_.begin(), running_, running.place);
  if (running_.empty()) wakeIfRung();
  if (running.entry.origin == Origin::Program) return context_.noteProgramProgress();
  if (running.entry.origin == Origin::Runtime && onRetry) onRetry();
  context_.noteIdleActivity();
}

void PacketProcessor::tellTest(const Running& running) {
  const AqlPacket& packet = running.entry.packet;
  const Symbol* kernel =
      packet.isDispatch() ? device_.loader.kernelAt(packet.words[AqlPacket::kKernelObject]) : nullptr;
  context_.test().tell({.packet = packet,
                        .kernel = kernel != nullptr ? kernel->code.name : "",
                        .queue = identity_.handle,
                        .index = running.entry.index,
                        .origin = running.entry.origin,
                        .signal = packet.completion(),
                        .start = running.startTime,
                        .end = context_.endTimeAfter(running.startTime)});
}

void PacketProcessor::noteOvertaking(const Running& running) {
  auto& text = context_.tally().overtaking;
  if (text.front() != 0 || running.place == running_.begin()) return;
  const Running& before = *std::prev(running.place);
  if (!before.entry.packet.isDispatch() || before.entry.index != running.entry.index) return;
  fmt::format_to_n(text.data(), text.size() - 1,
                   "the barrier bit of {} is clear, and it completed before {} had",
                   trace::nameOf(describeRunning(running), ring_.name()),
                   trace::nameOf(describeRunning(before), ring_.name()));
}

void PacketProcessor::retire() {
  const bool wasFull = launched_ >= ledger_.first() + ring_.size;
  ledger_.retire(launched_);
  __atomic_store_n(&ring_.abi.read_dispatch_id, launched_, __ATOMIC_RELEASE);
  context_.note(Happening::ReadIndex, identity_.serial, launched_);
  scheduler_.progress();
  if (wasFull) wakeIfRung();
}

Work PacketProcessor::describeRunning(const Running& running) const {
  Work work = describe(running.entry, Work::State::Running);
  if (holdOn(running.entry)) {
    work.state = Work::State::Presumed;
  } else if (running.fate.endless) {
    work.state = Work::State::Endless;
    work.detail = "the scenario says that it never finishes";
  } else if (running.awaitedAddress != 0) {
    work.state = Work::State::Endless;
    work.detail = fmt::format("it waits for a value in the memory at {:#x}", running.awaitedAddress);
  } else if (running.fate.awaits != nullptr && !running.isFinite) {
    work.state = Work::State::AwaitsPeer;
    work.detail = running.fate.awaits->waitsFor;
  }
  return work;
}

Work PacketProcessor::describeWaiting(Word position) const {
  const LedgerEntry& entry = ledger_[position];
  Work work = describe(entry, Work::State::Behind);
  if (position > launched_ || (entry.packet.hasBarrierBit() && !running_.empty())) return work;
  for (const Word signal : entry.packet.dependencies()) {
    if (signal != 0 && !entry.packet.accepts(valueOf(signal))) work.blockers.push_back(signal);
  }
  const bool released = entry.packet.isReleased([&](Word signal) { return valueOf(signal); });
  work.state = holdOn(entry) ? Work::State::Presumed : released ? Work::State::Running : Work::State::Blocked;
  if (scheduler_.now() < stalledUntil_) {
    work.state = Work::State::Stopped;
    work.detail = "a fault stalls it";
  }
  return work;
}

void PacketProcessor::listUnfinished(std::vector<Work>& all) const {
  const std::size_t first = all.size();
  for (const Running& running : running_) all.push_back(describeRunning(running));
  for (Word position = launched_; position < ledger_.end(); ++position)
    all.push_back(describeWaiting(position));

  const Word end = std::min(std::max(rung_, Word{ring_.abi.write_dispatch_id}), ledger_.first() + ring_.size);
  for (Word position = ledger_.end(); position < end; ++position) {
    LedgerEntry entry{.index = position};
    if (entry.packet.loadFrom(ring_.slot(position))) {
      all.push_back(describe(entry, position < rung_ ? Work::State::Behind : Work::State::NotRung));
    } else if (position < rung_) {
      all.push_back(describe(entry, Work::State::Unpublished));
    }
  }
  if (halted_ && all.size() > first) {
    for (Work& work : std::span(all).subspan(first)) work.state = Work::State::Behind;
    all[first].state = Work::State::Stopped;
    all[first].detail = *halted_;
  }
}

}  // namespace hsareplay::mock
