#include "agents/hsa/ring_guard.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "agents/hsa/dispatch_timer.h"

namespace hsareplay::agents {
namespace {

// The pauses between retries double. They end, since a process that polls for ever would not look hung.
constexpr Nanoseconds kShortestRetryPause = 1'000'000;
constexpr Nanoseconds kLongestRetryPause = 256 * kShortestRetryPause;

Nanoseconds steadyTime() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

RingGuard::RingGuard(const ApiEntries& api, const hsa_queue_t& queue, Watcher& watcher)
    : api_(api),
      queue_(reinterpret_cast<const amd_queue_t&>(queue)),
      size_(queue.size),
      watcher_(watcher),
      bell_(watcher.bell()) {
  isUsable_ = bell_ != 0;
  if (!holdsPackets(api)) return;
  // An old ROCr is not safe without checkpoints, so the signals for a ringful of them are made now.
  std::array<Word, 6> signals{};
  for (Word& signal : signals) signal = pool_.take(1);
  for (const Word signal : signals) pool_.giveBack(signal);
  isUsable_ = isUsable_ && std::ranges::count(signals, 0U) == 0 && !hasSteppedAside();
}

// A checkpoint goes in front of a packet, because the program may destroy the queue as soon as it sees its
// last packet complete.
void RingGuard::addCheckpointIfDue(Packets& out) {
  if (unfollowed_ != 0) written_ += unfollowed_.exchange(0);
  if (written_ - lastCheckpoint_ < size_ / 4) return;
  readCheckpoints();
  const Word signal = added_ - passed_ < checkpoints_.size() ? pool_.take(1) : 0;
  if (signal == 0) return;
  checkpoint(added_++) = {written_, signal};
  out.push_back(barrierPacket(0, signal));
  out.push_back(barrierPacket(signal, bell_));
  lastCheckpoint_ = written_;
  written_ += 2;
}

// Packets launch in order, so the checkpoints before one that has completed are done with their signals.
void RingGuard::readCheckpoints() {
  for (; passed_ < added_ && pool_.valueOf(checkpoint(passed_).signal) <= 0; ++passed_) {
    consumed_ = checkpoint(passed_).place;
    pool_.giveBack(std::exchange(lastPassedSignal_, checkpoint(passed_).signal));
  }
}

void RingGuard::noteHandedOver(Word lastIndex) {
  handedOver_ = lastIndex + 1;
  if (holdsPackets(api_)) {
    // The runtime has put a doorbell off, and has now taken the packets that it was shown.
    if (writeIndex_.held() && !isHandingOver_) watcher_.wake();
  } else if (mayHaveParked() && (!retries_ || retries_->pause > kLongestRetryPause)) {
    retries_ = {passed_, kShortestRetryPause, steadyTime() + kShortestRetryPause};
    watcher_.wake();
  }
}

// The slots that are surely free, less a margin for one more rewrite and for a read index that trails a
// checkpoint's completion.
Word RingGuard::room() {
  const Word usable = size_ - std::max(size_ / 8, std::min(size_ / 2, kLargestRewrite));
  if (filled() >= usable) readCheckpoints();
  // Without a checkpoint to wait for, the next packet has to bring one.
  return filled() < usable ? usable - filled() : passed_ == added_ ? 1 : 0;
}

// The runtime moves the read index only after its last handler, and an outer tool may keep a packet from us.
Word RingGuard::nextIndex() const {
  return std::max<Word>(handedOver_, __atomic_load_n(&queue_.read_dispatch_id, __ATOMIC_ACQUIRE));
}

bool RingGuard::hasPacketReady() const {
  const Word next = nextIndex();
  const auto* slot = static_cast<const Word*>(queue_.hsa_queue.base_address) + next % size_ * kPacketWords;
  return next < writeIndex_.held() && AqlPacket().loadFrom(slot);
}

void RingGuard::storeToDoorbell(const Function& store, Word value) {
  ++inDoorbell_;
  api_.call(store, {queue_.hsa_queue.doorbell_signal.handle, value});
  --inDoorbell_;
}

void RingGuard::ringRuntime(Watcher::Lock& lock, const Function& store, Word value) {
  ++ringers_;
  lock.unlock();
  storeToDoorbell(store, value);
  lock.lock();
  --ringers_;
}

void RingGuard::ring(Watcher::Lock& lock, const Function& store, Word value) {
  if (!holdsPackets(api_)) return ringRuntime(lock, store, value);
  handOver(lock, store, value);
  if (writeIndex_.held() && !isHandingOver_) watcher_.wake();
}

// A thread that is in the doorbell has the runtime's lock on the queue, and may be the interrupted one.
bool RingGuard::ringUnfollowed(Word value) {
  const Word taken = __atomic_load_n(&queue_.read_dispatch_id, __ATOMIC_ACQUIRE);
  if (inDoorbell_ != 0 || (holdsPackets(api_) && (lacksRoom_ || value >= taken + size_ / 8))) return false;
  endOfUnfollowed_ = value + 1;
  writeIndex_.showAtLeast(value + 1);
  storeToDoorbell(describe(FunctionId::hsa_signal_store_screlease), value);
  return true;
}

bool RingGuard::takeUnfollowed(Word first, Word count) {
  if (first >= endOfUnfollowed_) return false;
  unfollowed_ += count;
  return true;
}

// One thread at a time does this, also for those that ring meanwhile.
void RingGuard::handOver(Watcher::Lock& lock, const Function& store, std::optional<Word> rung) {
  isRungAgain_ = true;
  if (std::exchange(isHandingOver_, true)) return;
  writeIndex_.hold();
  for (Word next = 0;
       (std::exchange(isRungAgain_, false) || nextIndex() != next) && (rung || hasPacketReady());
       rung.reset()) {
    next = nextIndex();
    const Word slots = room();
    const Word packets = slots == 0 ? 0 : std::max<Word>(slots / kLargestRewrite, 1);
    const Word reserved = writeIndex_.held().value_or(0);
    writeIndex_.show(std::min(reserved, next + packets));
    lacksRoom_.store(packets == 0, std::memory_order_relaxed);
    if (packets == 0) break;
    ringRuntime(lock, store, rung && writeIndex_.shown() == reserved ? *rung : writeIndex_.shown() - 1);
  }
  isHandingOver_ = false;
  if (!hasPacketReady()) writeIndex_.letGo();
}

void RingGuard::retry(Watcher::Lock& lock, Watcher::Sleep& sleep) {
  if (!retries_) return;
  auto& [passed, pause, due] = *retries_;
  const Nanoseconds now = steadyTime();
  readCheckpoints();
  const bool hasMoved = std::exchange(passed, passed_) != passed_;
  const bool isDue = hasMoved || (pause <= kLongestRetryPause && now >= due);
  if (isDue) {
    pause = hasMoved ? kShortestRetryPause : 2 * pause;
    due = now + pause;
  }
  if (mayHaveParked()) sleep.endsAtBell = true;
  if (pause <= kLongestRetryPause) {
    sleep.timeout = std::min(sleep.timeout.value_or(due - now), due - now);
  } else if (!mayHaveParked()) {
    retries_.reset();
  }
  if (!isDue) return;
  ringRuntime(lock, describe(FunctionId::hsa_signal_store_screlease), handedOver_ - 1);
  if (mayHaveParked()) sleep.endsAtBell = true;
}

void RingGuard::resume(Watcher::Lock& lock, Watcher::Sleep& sleep) {
  if (writeIndex_.held()) handOver(lock, describe(FunctionId::hsa_signal_store_screlease), std::nullopt);
  if (writeIndex_.held()) sleep.endsAtBell = true;
  retry(lock, sleep);
}

void RingGuard::release() {
  for (; passed_ < added_; ++passed_) pool_.giveBack(checkpoint(passed_).signal);
  pool_.giveBack(std::exchange(lastPassedSignal_, 0));
  pool_.clear();
}

}  // namespace hsareplay::agents
