#include "agents/hsa/watcher.h"

#include <hsa/hsa.h>

#include <utility>

#include "os/process/signals_blocked.h"

namespace hsareplay::agents {

void Watcher::wake() {
  if (std::exchange(isWoken_, true)) return;
  if (!thread_.joinable() && !isStopping_) {
    api_.call<FunctionId::hsa_signal_create>(1, 0, nullptr, &wakeSignal_);
    const SignalsBlocked blocked;
    thread_ = std::thread([this] { run(); });
  }
  if (wakeSignal_ != 0) api_.call<FunctionId::hsa_signal_store_screlease>(wakeSignal_, 0);
  woken_.notify_one();
}

void Watcher::stop(std::unique_lock<std::mutex>& lock) {
  if (!thread_.joinable()) return;
  isStopping_ = true;
  wake();
  lock.unlock();
  thread_.join();
  lock.lock();
  if (wakeSignal_ != 0) api_.call<FunctionId::hsa_signal_destroy>(std::exchange(wakeSignal_, 0));
  isStopping_ = isWoken_ = false;
}

void Watcher::run() {
  // The polling interval, about a millisecond, if the runtime had no signal left for waking the thread.
  constexpr Word kPollTicks = 1'000'000;
  pthread_setname_np(pthread_self(), "hsareplay-watch");
  std::unique_lock lock(mutex_);
  while (!isStopping_) {
    if (std::exchange(isWoken_, false) && wakeSignal_ != 0)
      api_.call<FunctionId::hsa_signal_store_relaxed>(wakeSignal_, 1);
    WaitList waitList = step_();
    if (waitList.signals.empty()) {
      woken_.wait(lock, [this] { return isWoken_; });
      continue;
    }
    if (wakeSignal_ != 0) waitList.add(wakeSignal_, 1);
    const Word timeout = wakeSignal_ != 0 ? waitList.timeout : kPollTicks;
    const std::vector<std::uint32_t> conditions(waitList.signals.size(), HSA_SIGNAL_CONDITION_LT);
    std::int64_t value = 0;
    lock.unlock();
    api_.call<FunctionId::hsa_amd_signal_wait_any>(conditions.size(), waitList.signals.data(),
                                                   conditions.data(), waitList.bounds.data(), timeout,
                                                   HSA_WAIT_STATE_BLOCKED, &value);
    lock.lock();
  }
}

}  // namespace hsareplay::agents
