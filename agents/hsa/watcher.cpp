#include "agents/hsa/watcher.h"

#include <hsa/hsa.h>

#include <utility>

#include "os/process/signals_blocked.h"

namespace hsareplay::agents {

void Watcher::poke() {
  if (std::exchange(isPoked_, true)) return;
  if (!thread_.joinable() && !isStopping_) {
    api_.call<FunctionId::hsa_signal_create>(1, 0, nullptr, &bell_);
    const SignalsBlocked blocked;
    thread_ = std::thread([this] { run(); });
  }
  if (bell_ != 0) api_.call<FunctionId::hsa_signal_store_screlease>(bell_, 0);
  wake_.notify_one();
}

void Watcher::stop(std::unique_lock<std::mutex>& lock) {
  if (!thread_.joinable()) return;
  isStopping_ = true;
  poke();
  lock.unlock();
  thread_.join();
  lock.lock();
  if (bell_ != 0) api_.call<FunctionId::hsa_signal_destroy>(std::exchange(bell_, 0));
  isStopping_ = isPoked_ = false;
}

void Watcher::run() {
  // For when the runtime had no signal left for the bell. About a millisecond.
  constexpr Word kTicksBetweenLooks = 1'000'000;
  pthread_setname_np(pthread_self(), "hsareplay-watch");
  std::unique_lock lock(mutex_);
  while (!isStopping_) {
    if (std::exchange(isPoked_, false) && bell_ != 0)
      api_.call<FunctionId::hsa_signal_store_relaxed>(bell_, 1);
    Interest interest = step_();
    if (interest.signals.empty()) {
      wake_.wait(lock, [this] { return isPoked_; });
      continue;
    }
    if (bell_ != 0) interest.add(bell_, 1);
    const Word timeout = bell_ != 0 ? interest.timeout : kTicksBetweenLooks;
    const std::vector<std::uint32_t> conditions(interest.signals.size(), HSA_SIGNAL_CONDITION_LT);
    std::int64_t value = 0;
    lock.unlock();
    api_.call<FunctionId::hsa_amd_signal_wait_any>(conditions.size(), interest.signals.data(),
                                                   conditions.data(), interest.bounds.data(), timeout,
                                                   HSA_WAIT_STATE_BLOCKED, &value);
    lock.lock();
  }
}

}  // namespace hsareplay::agents
