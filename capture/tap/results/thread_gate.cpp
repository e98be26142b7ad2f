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

bool ThreadGate::isAtRest(std::int32_t id) {
  if (!kernel::statusOf(id).runs) return true;
  const std::lock_guard lock(mutex_);
  return threads_[id].isInCall;
}

void ThreadGate::awaitAllOthers() {
  constexpr auto kBriefly = std::chrono::milliseconds(100);
  std::vector<std::int32_t> running = kernel::threadIds();
  std::unique_lock lock(mutex_);
  std::erase_if(running, [&](std::int32_t id) { return id == ownThreadId() || threads_[id].isRestless; });
  lock.unlock();
  othersLimit_.waitUntil(
      [&] {
        std::erase_if(running, [&](std::int32_t id) { return isAtRest(id); });
        return running.empty();
      },
      kBriefly);
  lock.lock();
  for (const std::int32_t id : running) threads_[id].isRestless = true;
}

void ThreadGate::close(const std::set<std::int32_t>& threads, bool allOthers) {
  std::unique_lock lock(mutex_);
  awaitOpening(lock);
  closer_ = ownThreadId();
  opensAt_ = HoldLimit::Clock::now() + HoldLimit::kLongest;
  for (const std::int32_t id : threads) {
    if (id == ownThreadId()) continue;
    HoldLimit& limit = threads_[id].limit;
    lock.unlock();
    limit.waitUntil([&] { return isAtRest(id); });
    lock.lock();
  }
  lock.unlock();
  if (allOthers) awaitAllOthers();
}

void ThreadGate::open() {
  const std::lock_guard lock(mutex_);
  if (closer_ != ownThreadId()) return;
  closer_ = 0;
  opened_.notify_all();
}

}  // namespace hsareplay::capture
