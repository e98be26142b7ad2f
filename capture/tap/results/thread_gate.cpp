#include "capture/tap/results/thread_gate.h"

#include "os/process/thread_status.h"

namespace hsareplay::capture {

std::int32_t ThreadGate::ownThreadId() {
  thread_local const std::int32_t kId = kernel::threadId();
  return kId;
}

void ThreadGate::awaitOpening(std::unique_lock<std::mutex>& lock) {
  while (closer_ != 0 && closer_ != ownThreadId() && HoldLimit::Clock::now() < opensAt_)
    opened_.wait_until(lock, HoldLimit::Clock::time_point(opensAt_));
}

void ThreadGate::enterCall() {
  const std::lock_guard lock(mutex_);
  threads_[ownThreadId()].isInCall = true;
}

void ThreadGate::leaveCall() {
  std::unique_lock lock(mutex_);
  awaitOpening(lock);
  threads_[ownThreadId()].isInCall = false;
}

void ThreadGate::close(const std::set<std::int32_t>& threads) {
  std::unique_lock lock(mutex_);
  awaitOpening(lock);
  closer_ = ownThreadId();
  opensAt_ = HoldLimit::Clock::now() + HoldLimit::kLongest;
  for (const std::int32_t id : threads) {
    if (id == ownThreadId()) continue;
    Thread& thread = threads_[id];
    lock.unlock();
    thread.limit.waitUntil([&] {
      const bool sleeps = !kernel::statusOf(id).runs;
      const std::lock_guard again(mutex_);
      return thread.isInCall || sleeps;
    });
    lock.lock();
  }
}

void ThreadGate::open() {
  const std::lock_guard lock(mutex_);
  if (closer_ != ownThreadId()) return;
  closer_ = 0;
  opened_.notify_all();
}

}  // namespace hsareplay::capture
