#include "agents/hsa/ring_guard.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "agents/hsa/dispatch_timer.h"

namespace hsareplay::agents {

bool RingGuard::hasRoom() {
  // The read index may trail a barrier's completion.
  const Word usable = queue_.size - queue_.size / 8;
  if (written_ - consumed_ < usable) return true;
  for (const std::int64_t value = pool_.valueOf(signal_); valueSeen_ > value && !checkpoints_.empty();
       --valueSeen_) {
    consumed_ = checkpoints_.front();
    checkpoints_.pop_front();
    isStalled_ = false;
  }
  return written_ - consumed_ < usable;
}

void RingGuard::admit(std::vector<AqlPacket>& packets, Word index) {
  using namespace std::chrono_literals;
  // Only barriers that are in the ring already can complete during the wait.
  const Word latest = checkpoints_.empty() ? consumed_ : checkpoints_.back();
  written_ += packets.size();
  const bool addsCheckpoint = written_ - latest >= queue_.size / 8;
  if (addsCheckpoint && signal_ == 0) signal_ = pool_.take(valueSeen_);
  if (signal_ == 0) return;

  // The ring may be waiting for something that this thread is yet to do. So the one packet that the runtime
  // can park is let go after a while.
  std::chrono::microseconds waited = 0us;
  while (!hasRoom() && !checkpoints_.empty()) {
    isStalled_ = isStalled_ || waited >= 1s;
    if (isStalled_ && api_.call<FunctionId::hsa_queue_load_write_index_relaxed>(&queue_) <= index + 1) break;
    const auto pause = std::clamp<std::chrono::microseconds>(waited / 4, 20us, 5ms);
    std::this_thread::sleep_for(pause);
    waited += pause;
  }
  // The barriers go first, because the program may destroy the queue as soon as it sees its last packet
  // complete.
  const auto addBarriers = [&](Word count, Word completion) {
    packets.insert(packets.begin(), count, barrierPacket(0, completion, 0));
    written_ += count;
  };
  // If the runtime has to park a packet before the ring's last slot has been reached once, it spins for ever.
  const Word filled = written_ + (addsCheckpoint ? 1 : 0);
  if (isStalled_ && filled < queue_.size - 1) addBarriers(queue_.size - 1 - filled, 0);
  if (!addsCheckpoint) return;
  addBarriers(1, signal_);
  checkpoints_.push_back(written_ - packets.size());
}

void RingGuard::release() {
  pool_.giveBack(std::exchange(signal_, 0));
  pool_.clear();
}

}  // namespace hsareplay::agents
