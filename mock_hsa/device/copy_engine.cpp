#include "mock_hsa/device/copy_engine.h"

#include "mock_hsa/checks/checks.h"
#include "mock_hsa/checks/missing_results.h"
#include "mock_hsa/playback/playback.h"

namespace hsareplay::mock {

Word Copy::bytes() const {
  Word sum = 0;
  for (const Transfer& transfer : transfers) sum += transfer.extent.bytes();
  return sum;
}

void Copy::moveBytes() const {
  for (const Transfer& transfer : transfers) {
    if (!swaps) {
      transfer.run();
      continue;
    }
    auto* to = toPointer<std::uint8_t>(transfer.to.address);
    std::swap_ranges(to, to + transfer.extent.rowBytes, toPointer<std::uint8_t>(transfer.from.address));
  }
}

void CopyEngine::submit(Copy copy) {
  for (const Word signal : copy.dependencies) device_.signals.claim(signal);
  device_.signals.claim(copy.completion);
  copies_.push_back(std::move(copy));
  if (copies_.size() == 1 || (!startTime_ && copies_.back().submitted.event < copies_.front().passableUntil))
    context_.scheduler().wake(*this);
}

void CopyEngine::halt() {
  watch_.clear();
  context_.test().forget(*this);
  context_.scheduler().cancel(*this);
}

// If it is not, this watches the signal that it waits for.
bool CopyEngine::isReady(Copy& copy) {
  for (; copy.dependenciesMet < copy.dependencies.size(); ++copy.dependenciesMet) {
    Signal& signal = *device_.signals.memoryOf(copy.dependencies[copy.dependenciesMet]);
    if (signal.value() != 0) {
      watch_.add(signal);
      return false;
    }
    device_.signals.release(signal.handle());
  }
  return true;
}

bool CopyEngine::bringReadyCopyToFront() {
  Word passableUntil = CallSite::kNoEvent;
  for (auto copy = copies_.begin(); copy != copies_.end() && passableUntil != 0; ++copy) {
    // A copy that the recording never finished passes none, which could end the very hang that it was in.
    if ((copy == copies_.begin() || copy->submitted.event < passableUntil) && isReady(*copy) && !copy->held) {
      std::rotate(copies_.begin(), copy, copy + 1);
      watch_.clear();
      return true;
    }
    passableUntil = std::min(passableUntil, copy->passableUntil);
  }
  return false;
}

void CopyEngine::step() {
  if (startTime_) return finish();
  watch_.clear();
  Scheduler& scheduler = context_.scheduler();
  if (!bringReadyCopyToFront()) {
    if (watch_.needsPolling()) scheduler.wakeAt(*this, scheduler.now() + backoff_.next(), TimerKind::Poll);
    return;
  }
  const Copy& copy = copies_.front();
  if (device_.checks) device_.checks->startWork({0, copy.number}, copy.dependencies);
  startTime_ = context_.timestamp();
  const Nanoseconds duration = copy.duration != 0 ? copy.duration : device_.clock.copyTime(copy.bytes());
  scheduler.wakeAt(*this, scheduler.now() + duration, TimerKind::Work);
}

void CopyEngine::finish() {
  if (context_.test().parksCompletion(*this)) return;
  const Copy& copy = copies_.front();
  // A host that polls the destination must not see what the mock's device memory holds.
  const auto isReplaced = [&](Word ticket) { return context_.playback->replaces(ticket); };
  if (std::ranges::count_if(copy.playbackTickets, isReplaced) < std::ssize(copy.transfers)) copy.moveBytes();
  for (const Word ticket : copy.playbackTickets) context_.playback->finish(ticket);
  if (MissingResults* missing = device_.effects.missingResults) {
    for (const Transfer& transfer : copy.transfers)
      missing->copy(transfer.to, transfer.from, transfer.extent);
  }
  if (device_.checks) device_.checks->completeWork({0, copy.number}, copy.completion);
  context_.note(DigestEvent::Copy, copy.number, copy.bytes());
  if (copy.submitted.origin == Origin::Program) context_.noteProgramProgress();
  const Word start = startTime_.value_or(0);
  if (context_.test().isWatched())
    context_.test().tell({.index = copy.number,
                          .origin = copy.submitted.origin,
                          .signal = copy.completion,
                          .bytes = copy.bytes(),
                          .start = start,
                          .end = context_.endTimeAfter(start)});
  device_.signals.release(copy.completion);
  device_.signals.complete(copy.completion, start);
  copies_.pop_front();
  startTime_.reset();
  backoff_.reset();
  context_.scheduler().progress();
  if (!copies_.empty()) context_.scheduler().wake(*this);
}

void CopyEngine::listUnfinished(std::vector<protocol::HangSnapshot::Work>& all, Word engine) const {
  using State = protocol::HangSnapshot::Work::State;
  for (const Copy& copy : copies_) {
    protocol::HangSnapshot::Work& work = all.emplace_back(
        protocol::HangSnapshot::Work{.state = State::Behind,
                                     .engine = engine,
                                     .label = {.index = copy.number,
                                               .origin = copy.submitted.origin,
                                               .rewritten = copy.originalCompletion != 0,
                                               .originalCompletion = copy.originalCompletion},
                                     .submitted = copy.submitted,
                                     .completion = copy.completion});
    if (!copy.transfers.empty()) {
      const Transfer& transfer = copy.transfers.front();
      work.writes = ValueWrite{transfer.to.address, transfer.extent.spanIn(transfer.to)};
    }
    const bool isFirst = &copy == &copies_.front();
    work.blockers.assign(copy.dependencies.begin() + static_cast<std::ptrdiff_t>(copy.dependenciesMet),
                         copy.dependencies.end());
    if (isFirst)
      work.state = !work.blockers.empty() ? State::Blocked : copy.held ? State::Presumed : State::Running;
  }
}

void CopyEngines::submit(Id engine, Copy copy) {
  copy.number = submitted_++;
  copy.submitted = device_.context.site();
  const Word given = std::exchange(device_.context.thread().givenCompletion, 0);
  if (given != copy.completion) copy.originalCompletion = given;
  const Word known = given != 0 ? given : copy.completion;
  if (const auto measured = durations_.extract(known)) copy.duration = measured.mapped();
  if (const auto returned = overlapped_.extract(copy.submitted.event)) copy.passableUntil = returned.mapped();
  copy.held = toHold_.erase(known) > 0;
  if (Playback* playback = device_.context.playback) {
    copy.playbackTickets = playback->takeCopies();
    if (playback->isInstant()) copy.duration = 1;
    copy.held =
        std::ranges::any_of(copy.playbackTickets, [&](Word ticket) { return playback->isEndless(ticket); });
  }
  if (device_.checks) device_.checks->submitCopy(copy);
  engines_.try_emplace(engine, device_).first->second.submit(std::move(copy));
}

void CopyEngines::submitOnHost(Copy copy) {
  // No agent has ordinal 0.
  Id thread{0, 0};
  while (!idle(thread)) ++thread.second;
  submit(thread, std::move(copy));
}

bool CopyEngines::idle(Id engine) const {
  const auto found = engines_.find(engine);
  return found == engines_.end() || found->second.idle();
}

void CopyEngines::halt() {
  for (auto& [id, engine] : engines_) engine.halt();
}

void CopyEngines::listUnfinished(std::vector<protocol::HangSnapshot::Work>& work) const {
  for (const auto& [id, engine] : engines_) engine.listUnfinished(work, id.first << 32 | id.second);
}

}  // namespace hsareplay::mock
