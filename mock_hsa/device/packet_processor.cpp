#include "mock_hsa/device/packet_processor.h"

#include <fmt/core.h>

#include "mock_hsa/checks/checks.h"
#include "mock_hsa/checks/missing_results.h"
#include "mock_hsa/playback/playback.h"

namespace hsareplay::mock {

using Work = protocol::HangSnapshot::Work;

PacketProcessor::PacketProcessor(Device& device, Ring& ring, const QueueIdentity& identity)
    : device_(device), ring_(ring), identity_(identity), submitted_(device, ring, identity.handle) {
  object = retirer_.object = toPointer<const void>(identity.handle);
}

void PacketProcessor::halt(const std::string& why) {
  if (halted_) return;
  halted_ = why;
  scratch_->halt();
  watch_.clear();
  for (Running& running : running_) {
    scheduler_.cancel(running);
    device_.outcomes.forget(running);
    context_.debugger().forget(running);
    context_.test().forget(running);
    device_.signals.release(running.entry.packet.completion());
    endFiniteTime(running);
  }
  for (Word position = launched_; position < submitted_.end(); ++position) {
    device_.signals.release(submitted_[position].packet.completion());
    for (const Word signal : submitted_[position].packet.dependencies()) device_.signals.release(signal);
  }
  context_.debugger().forget(*this);
  scheduler_.cancel(retirer_);
  scheduler_.cancel(*this);
}

Value PacketProcessor::valueOf(Word signal) const {
  const Signal* memory = device_.signals.memoryOf(signal);
  return memory != nullptr ? memory->value() : 0;
}

void PacketProcessor::ring(Word value, const CallSite& site) {
  context_.note(DigestEvent::Doorbell, identity_.serial, value);
  rung_ = std::max(rung_, value + 1);
  rungBy_ = site;
  if (!halted_) submitted_.addFromRing(rung_, site);
  backoff_.reset();
  wakeIfRung();
}

void PacketProcessor::ring(const SubmittedPacket& entry) {
  if (!halted_) submitted_.add(entry);
  ring(rung_, entry.submitted);
}

void PacketProcessor::wakeIfRung() {
  if (!halted_ && launched_ < rung_) scheduler_.wake(*this);
}

void PacketProcessor::pollLater() {
  scheduler_.wakeAt(*this, scheduler_.now() + backoff_.next(), TimerKind::Poll);
}

bool PacketProcessor::isStalled() {
  if (context_.faults().isEmpty()) return false;
  if (const Word index = submitted_[launched_].label.index; std::exchange(stallDecidedFor_, index) != index) {
    const Word time = context_.faults().stallAt(ring_.id, index);
    stalledUntil_ = time == protocol::Fault::kAll ? kForever : scheduler_.now() + time;
  }
  if (scheduler_.now() >= stalledUntil_) return false;
  if (stalledUntil_ != kForever) scheduler_.wakeAt(*this, stalledUntil_, TimerKind::Work);
  return true;
}

std::optional<bool> PacketProcessor::holdOn(const SubmittedPacket& entry) const {
  const auto hold = entry.label.origin != Origin::Runtime ? held_.find(keyOf(entry.label)) : held_.end();
  return hold != held_.end() ? std::optional(hold->second) : std::nullopt;
}

// A recorded program may have filled the slot of a kernel that its device had taken.
bool PacketProcessor::keepsReadIndex(const Running& running) const {
  return running.entry.packet.isDispatch() &&
         context_.script().readIndex == protocol::ReadIndexMoves::AtCompletion &&
         (held_.empty() || !holdOn(running.entry).value_or(false));
}

void PacketProcessor::step() {
  watch_.clear();
  if (launched_ >= rung_ || launched_ >= submitted_.first() + ring_.size) return;
  submitted_.addFromRing(rung_, rungBy_);
  if (launched_ == submitted_.end()) return pollLater();
  const SubmittedPacket& entry = submitted_[launched_];
  const AqlPacket& packet = entry.packet;
  if ((packet.hasBarrierBit() && !running_.empty()) || (!packet.isDispatch() && holdOn(entry)) || isStalled())
    return;
  if (packet.isDispatch() && context_.debugger().keepsFromLaunching(*this)) return;
  if (!context_.checksProtocol() && !malformationOf(packet, device_.loader).empty())
    return context_.violation() ? halt("it was misused") : fail({HSA_STATUS_ERROR_INVALID_PACKET_FORMAT});

  if (packet.isReleased([&](Word signal) { return valueOf(signal); })) return launch(entry);
  for (const Word dependency : packet.dependencies()) {
    if (Signal* signal = device_.signals.memoryOf(dependency)) watch_.add(*signal);
  }
  if (watch_.needsPolling()) pollLater();
}

void PacketProcessor::launch(const SubmittedPacket& entry) {
  const bool usesScratch = QueueScratch::isNeededBy(entry.packet, device_);
  if (usesScratch && !scratch_->admit(entry.packet, launched_)) return;
  if (spare_.empty()) spare_.emplace_back(*this);
  running_.splice(running_.end(), spare_, spare_.begin());
  Running& running = running_.back();
  running.place = std::prev(running_.end());
  running.entry = entry;
  running.object = toPointer<const void>(entry.packet.completion());
  running.position = launched_++;
  running.startTime = context_.timestamp();
  running.outcome = {};
  running.hostKernel.reset();
  running.hasTrapped = false;
  running.usesScratch = usesScratch;
  running.awaitedAddress = 0;
  running.playbackTicket = 0;
  running.backoff.reset();
  context_.note(DigestEvent::Launch, identity_.serial, running.position, entry.packet.header());
  for (const Word signal : entry.packet.dependencies()) device_.signals.release(signal);
  if (device_.checks)
    device_.checks->startWork({identity_.handle, running.position}, entry.packet.dependencies(),
                              entry.packet.hasBarrierBit());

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
  ++context_.counters().dispatches;
  if (device_.outcomes.isScripted()) {
    const Symbol* kernel = device_.loader.kernelOf(running.entry.packet);
    running.outcome = device_.outcomes.start(kernel != nullptr ? kernel->code.name : "", identity_.agent);
  }
  if (Playback* playback = context_.playback) {
    running.playbackTicket = playback->startKernel(identity_.handle, running.entry.label.index,
                                                   running.entry.packet, running.outcome);
    if (playback->isEndless(running.playbackTicket) && !running.outcome.gpuFault)
      hold(running.entry.label, false);
  }
  if (device_.hostKernels.isUsed())
    running.hostKernel =
        device_.hostKernels.start(running.entry.packet, identity_.agent, running.outcome.rule);
  if (const auto measured = durations_.extract(keyOf(running.entry.label));
      measured && running.outcome.duration == 0)
    running.outcome.duration = measured.mapped();
  if (const auto pending = pendingFaults_.find(keyOf(running.entry.label)); pending != pendingFaults_.end()) {
    running.outcome.gpuFault = pending->second;
  } else if (running.outcome.endless || holdOn(running.entry)) {
    return;
  }
  running.isFinite = running.entry.label.origin == Origin::Program;
  context_.finiteKernels += running.isFinite ? 1 : 0;
  const Nanoseconds duration =
      running.outcome.duration != 0 ? running.outcome.duration : device_.clock.kernelTime();
  scheduler_.wakeAt(running, scheduler_.now() + duration, TimerKind::Work);
}

void PacketProcessor::endFiniteTime(Running& running) {
  context_.finiteKernels -= std::exchange(running.isFinite, false) ? 1 : 0;
}

void PacketProcessor::raise(const std::optional<trace::PacketLabel>& packet,
                            const protocol::GpuFault& gpuFault) {
  if (halted_) return;
  if (!packet) return fail(gpuFault);
  pendingFaults_[keyOf(*packet)] = gpuFault;
  for (Running& running : running_) {
    if (keyOf(running.entry.label) != keyOf(*packet)) continue;
    running.outcome.gpuFault = gpuFault;
    scheduler_.wake(running);
  }
}

void PacketProcessor::fail(const protocol::GpuFault& gpuFault) {
  retire();
  failed_ = true;
  halt(device_.raise(identity_, gpuFault));
}

bool PacketProcessor::staysForDebugger(Running& running) {
  DebuggerHold& debugger = context_.debugger();
  if (running.outcome.gpuFault && stopReasonsOf(*running.outcome.gpuFault) != 0 &&
      !std::exchange(running.hasTrapped, true))
    debugger.trap(idOf(running));
  if (debugger.keepsRunning(idOf(running), running)) return true;
  if (running.hasTrapped && debugger.takeDismissal(idOf(running))) {
    running.outcome.gpuFault.reset();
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
         .waves = running.outcome.waves != nullptr ? *running.outcome.waves : protocol::WaveScript{},
         .stopReasons =
             running.hasTrapped ? stopReasonsOf(running.outcome.gpuFault.value_or(protocol::GpuFault{})) : 0,
         .awaitsDebugger = context_.debugger().hasTrapped(idOf(running))});
  }
  return kernels;
}

bool PacketProcessor::staysInHostKernel(Running& running) {
  const HostLaunch::Outcome outcome = running.hostKernel->run();
  if (running.hostKernel->hasAdvanced()) {
    running.backoff.reset();
    scheduler_.progress();
  }
  if (outcome.kind == HostLaunch::Outcome::Again)
    scheduler_.wakeAt(running, scheduler_.now() + running.backoff.next(), TimerKind::Poll);
  // A debugger that has dismissed the fault lets the kernel end.
  if (outcome.kind == HostLaunch::Outcome::Fault) {
    running.outcome.gpuFault = protocol::GpuFault{.address = outcome.address};
    running.hostKernel->dismissFault();
    scheduler_.wake(running);
  }
  return outcome.kind != HostLaunch::Outcome::Done;
}

void PacketProcessor::complete(Running& running) {
  endFiniteTime(running);
  if (context_.test().parksCompletion(running)) return;
  if (running.entry.packet.isDispatch() && staysForDebugger(running)) return;
  if (running.outcome.gpuFault) return fail(*running.outcome.gpuFault);
  if (!device_.outcomes.hasPeers(running.outcome, running)) return;
  if (running.outcome.missingMembers() > 0 ||
      (running.playbackTicket != 0 && context_.playback->awaitsEarlierKernel(running.playbackTicket)))
    return scheduler_.wakeAt(running, scheduler_.now() + running.backoff.next(), TimerKind::Poll);
  if (running.hostKernel && staysInHostKernel(running)) return;
  const bool isReplaced = running.hostKernel || (running.playbackTicket != 0 &&
                                                 context_.playback->replaces(running.playbackTicket));
  const PacketEffects::Outcome outcome = context_.script().hasKernelArguments && !isReplaced
                                             ? device_.effects.apply(running.entry.packet)
                                             : PacketEffects::Outcome{};
  if (outcome.kind == PacketEffects::Outcome::Fault) {
    running.outcome.gpuFault = protocol::GpuFault{.address = outcome.address};
    return scheduler_.wake(running);
  }
  if (outcome.kind == PacketEffects::Outcome::Waiting) {
    running.awaitedAddress = outcome.address;
    return scheduler_.wakeAt(running, scheduler_.now() + running.backoff.next(), TimerKind::Poll);
  }

  try {
    device_.counters.apply(identity_.agent, running.entry.packet, running.outcome.counters);
  } catch (const Unreachable& fault) {
    return fail({0, fault.address});
  }

  if (running.playbackTicket != 0) context_.playback->finish(running.playbackTicket);
  context_.note(DigestEvent::Completion, identity_.serial, running.position);
  if (MissingResults* missing = device_.effects.missingResults;
      missing != nullptr && !isReplaced && running.entry.label.origin == Origin::Program)
    missing->skipKernel(running.entry.packet, running.entry.submitted.span);
  if (device_.checks)
    device_.checks->completeWork({identity_.handle, running.position}, running.entry.packet.completion());
  if (running.entry.label.origin == Origin::Tool) noteOvertaking(running);
  if (context_.test().isWatched()) reportToTest(running);
  device_.outcomes.finish(running.outcome);
  if (running.usesScratch) scratch_->finish();
  device_.signals.release(running.entry.packet.completion());
  device_.signals.complete(running.entry.packet.completion(), running.startTime);
  scheduler_.progress();
  spare_.splice(spare_.begin(), running_, running.place);
  if (rival_ == keyOf(running.entry.label)) finishedRival_ = running.entry;
  // This is no step of its own, so that a schedule means the same wherever the read index moves.
  if (running.position == submitted_.first() && running.position < retirable_) advanceReadIndex();
  if (running_.empty()) wakeIfRung();
  if (running.entry.label.origin == Origin::Program) return context_.noteProgramProgress();
  if (running.entry.label.origin == Origin::Runtime && onRetry) onRetry();
  context_.noteIdleActivity();
}

void PacketProcessor::reportToTest(const Running& running) {
  const AqlPacket& packet = running.entry.packet;
  const Symbol* kernel = device_.loader.kernelOf(packet);
  context_.test().tell({.packet = packet,
                        .kernel = kernel != nullptr ? kernel->code.name : "",
                        .queue = identity_.handle,
                        .index = running.entry.label.index,
                        .origin = running.entry.label.origin,
                        .signal = packet.completion(),
                        .start = running.startTime,
                        .end = context_.endTimeAfter(running.startTime)});
}

void PacketProcessor::noteOvertaking(const Running& running) {
  auto& text = context_.counters().overtaking;
  if (text.front() != 0 || running.place == running_.begin()) return;
  const Running& before = *std::prev(running.place);
  if (!before.entry.packet.isDispatch() || before.entry.label.index != running.entry.label.index) return;
  fmt::format_to_n(
      text.data(), text.size() - 1, "the barrier bit of {} is clear, and it completed before {} had",
      nameOf(describeRunning(running), ring_.name()), nameOf(describeRunning(before), ring_.name()));
}

void PacketProcessor::retire() {
  retirable_ = launched_;
  advanceReadIndex();
}

void PacketProcessor::advanceReadIndex() {
  const bool wasFull = launched_ >= submitted_.first() + ring_.size;
  const auto oldest =
      std::ranges::find_if(running_, [&](const Running& running) { return keepsReadIndex(running); });
  submitted_.retire(oldest != running_.end() ? std::min(oldest->position, retirable_) : retirable_);
  __atomic_store_n(&ring_.abi.read_dispatch_id, submitted_.first(), __ATOMIC_RELEASE);
  context_.note(DigestEvent::ReadIndex, identity_.serial, submitted_.first());
  scheduler_.progress();
  if (wasFull) wakeIfRung();
}

Work PacketProcessor::describeRunning(const Running& running) const {
  Work work = submitted_.describe(running.entry, Work::State::Running);
  if (context_.script().hasKernelArguments) work.awaits = device_.effects.waitOf(running.entry.packet);
  if (holdOn(running.entry)) {
    work.state = Work::State::Presumed;
  } else if (running.outcome.endless) {
    work.state = Work::State::Endless;
    work.detail = "the scenario says that it never finishes";
  } else if (const Word missing = running.outcome.missingMembers(); missing > 0) {
    work.state = Work::State::Endless;
    work.detail = fmt::format("{}, and {} of its members {} not started it", Work::kAwaitsMembers, missing,
                              missing == 1 ? "has" : "have");
  } else if (running.hostKernel && !running.hostKernel->whyUnfinished().empty()) {
    work.state = Work::State::Endless;
    work.detail = running.hostKernel->whyUnfinished();
  } else if (running.awaitedAddress != 0) {
    work.state = Work::State::Endless;
    work.detail = fmt::format("it waits for a value in the memory at {:#x}", running.awaitedAddress);
  } else if (running.outcome.awaits != nullptr && !running.isFinite) {
    work.state = Work::State::AwaitsPeer;
    work.detail = running.outcome.awaits->waitsFor;
  }
  return work;
}

Work PacketProcessor::describeWaiting(Word position) const {
  const SubmittedPacket& entry = submitted_[position];
  Work work = submitted_.describe(entry, Work::State::Behind);
  if (position > launched_ || (entry.packet.hasBarrierBit() && !running_.empty())) return work;
  for (const Word signal : entry.packet.dependencies()) {
    if (signal != 0 && !entry.packet.accepts(valueOf(signal))) work.blockers.push_back(signal);
  }
  const bool released = entry.packet.isReleased([&](Word signal) { return valueOf(signal); });
  work.state = holdOn(entry) ? Work::State::Presumed : released ? Work::State::Running : Work::State::Blocked;
  if (released && QueueScratch::isNeededBy(entry.packet, device_)) {
    if (scratch_->isTaken()) work.state = Work::State::Behind;
    if (scratch_->awaitsHandlerThread()) {
      work.state = Work::State::InHandler;
      work.detail = "the kernel needs scratch memory";
    }
  }
  if (scheduler_.now() < stalledUntil_) {
    work.state = Work::State::Stopped;
    work.detail = "a fault stalls it";
  }
  return work;
}

void PacketProcessor::listUnfinished(std::vector<Work>& all) const {
  const std::size_t first = all.size();
  for (const Running& running : running_) all.push_back(describeRunning(running));
  for (Word position = launched_; position < submitted_.end(); ++position)
    all.push_back(describeWaiting(position));

  const Word end =
      std::min(std::max(rung_, Word{ring_.abi.write_dispatch_id}), submitted_.first() + ring_.size);
  for (Word position = submitted_.end(); position < end; ++position) {
    SubmittedPacket entry{.label{position}};
    if (entry.packet.loadFrom(ring_.slot(position))) {
      all.push_back(
          submitted_.describe(entry, position < rung_ ? Work::State::Behind : Work::State::NotRung));
    } else if (position < rung_) {
      all.push_back(submitted_.describe(entry, Work::State::Unpublished));
    }
  }
  if (halted_ && all.size() > first) {
    for (Work& work : std::span(all).subspan(first)) work.state = Work::State::Behind;
    all[first].state = Work::State::Stopped;
    all[first].detail = *halted_;
  }
  addRival(all, first);
}

// This queue's work begins at `first`.
void PacketProcessor::addRival(std::vector<Work>& all, std::size_t first) const {
  const auto begin = all.begin() + static_cast<std::ptrdiff_t>(first);
  const auto held = std::ranges::find(begin, all.end(), Work::State::Presumed, &Work::state);
  if (!rival_ || held == all.end()) return;
  held->rival = rival_->first;
  if (!finishedRival_) return;
  Work finished = submitted_.describe(*finishedRival_, Work::State::Behind);
  finished.completion = finished.label.originalCompletion = 0;
  const auto later = std::ranges::find_if(
      begin, all.end(), [&](const Work& work) { return work.label.index > finished.label.index; });
  all.insert(later, std::move(finished));
}

}  // namespace hsareplay::mock
