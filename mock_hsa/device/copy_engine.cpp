#include "mock_hsa/device/copy_engine.h"

#include "mock_hsa/runtime/memory.h"

namespace hsareplay::mock {

void CopyEngine::submit(Copy copy) {
  copies_.push_back(std::move(copy));
  if (copies_.size() == 1) context_.scheduler().wake(*this);
}

void CopyEngine::halt() {
  watch_.clear();
  context_.scheduler().cancel(*this);
}

void CopyEngine::step() {
  if (startTime_) return finish();
  watch_.clear();
  Scheduler& scheduler = context_.scheduler();
  const Copy& copy = copies_.front();
  for (; dependenciesMet_ < copy.dependencies.size(); ++dependenciesMet_) {
    Signal& signal = *signals_.memoryOf(copy.dependencies[dependenciesMet_]);
    if (signal.value() == 0) continue;
    watch_.add(signal);
    if (watch_.needsPolling()) scheduler.wakeAt(*this, scheduler.now() + backoff_.next(), TimerKind::Poll);
    return;
  }
  if (copy.held) return;
  startTime_ = context_.timestamp();
  const Transfer& transfer = copy.transfer;
  scheduler.wakeAt(*this,
                   scheduler.now() + clock_.copyTime(transfer.rowBytes * transfer.rows * transfer.slices),
                   TimerKind::Work);
}

void CopyEngine::finish() {
  const Copy& copy = copies_.front();
  const auto& [to, from, rowBytes, rows, slices] = copy.transfer;
  for (Word slice = 0; slice < slices && rowBytes > 0; ++slice) {
    for (Word row = 0; row < rows; ++row) {
      moveBytes(to.address + slice * to.slicePitch + row * to.rowPitch,
                from.address + slice * from.slicePitch + row * from.rowPitch, rowBytes);
    }
  }
  context_.note(Happening::Copy, copy.number, rowBytes * rows * slices);
  signals_.complete(copy.completion, startTime_.value_or(0));
  copies_.pop_front();
  startTime_.reset();
  dependenciesMet_ = 0;
  backoff_.reset();
  context_.scheduler().progress();
  if (!copies_.empty()) context_.scheduler().wake(*this);
}

void CopyEngine::listPending(std::vector<PendingWork>& pending) const {
  using State = PendingWork::State;
  for (const Copy& copy : copies_) {
    PendingWork& work = pending.emplace_back(
        PendingWork{.state = State::Behind, .index = copy.number, .completion = copy.completion});
    if (&copy != &copies_.front()) continue;
    work.state = copy.held ? State::Held : State::Running;
    if (dependenciesMet_ == copy.dependencies.size()) continue;
    work.state = State::Blocked;
    work.blockers = {copy.dependencies[dependenciesMet_]};
  }
}

void CopyEngines::submit(Id engine, Copy copy) {
  copy.number = submitted_++;
  copy.held = toHold_.erase(copy.completion) > 0;
  engines_.try_emplace(engine, context_, signals_, clock_).first->second.submit(std::move(copy));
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

void CopyEngines::listPending(std::vector<PendingWork>& pending) const {
  for (const auto& [id, engine] : engines_) engine.listPending(pending);
}

}  // namespace hsareplay::mock
