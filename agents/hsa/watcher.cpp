#include "agents/hsa/watcher.h"

#include <hsa/hsa.h>

#include <cerrno>
#include <chrono>

#include "agents/base/agent_thread.h"
#include "os/process/system_calls.h"

namespace hsareplay::agents {

void Watcher::start() {
  if (!thread_.joinable() && !isStopping_) thread_ = startThread("hsareplay-watch", [this] { run(); });
}

Word Watcher::bell() {
  constexpr std::int64_t kFirstValue = std::int64_t{1} << 60;
  start();
  if (bell_ != 0) return bell_;
  api_.call<FunctionId::hsa_system_get_info>(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &ticksPerSecond_);
  api_.call<FunctionId::hsa_signal_create>(kFirstValue, 0, nullptr, &bell_);
  return bell_;
}

void Watcher::wake() {
  if (isWoken_ || isWoken_.exchange(true)) return;
  const State state = state_;
  if (state == State::AwaitsBell) api_.call<FunctionId::hsa_signal_subtract_screlease>(bell_, 1);
  if (state == State::AwaitsWake) ::sem_post(&woken_);
}

void Watcher::stop(Lock& lock, bool areQueuesLeft) {
  if (!thread_.joinable()) return;
  isStopping_ = true;
  wake();
  lock.unlock();
  thread_.join();
  lock.lock();
  if (bell_ != 0 && !areQueuesLeft) api_.call<FunctionId::hsa_signal_destroy>(bell_);
  bell_ = 0;
  isStopping_ = isWoken_ = false;
}

void Watcher::awaitBell(Lock& lock, std::int64_t valueSeen, std::optional<Nanoseconds> timeout) {
  // A longer wait is made in several parts, so that its ticks fit into a word.
  constexpr Nanoseconds kLongest = 3600 * kSecond;
  const double ticksPerNanosecond = static_cast<double>(ticksPerSecond_) / kSecond;
  const Word ticks =
      timeout ? static_cast<Word>(static_cast<double>(std::min(*timeout, kLongest)) * ticksPerNanosecond) + 1
              : ~Word{0};
  const Word bell = bell_;
  state_ = State::AwaitsBell;
  lock.unlock();
  if (!isWoken_)
    api_.call<FunctionId::hsa_signal_wait_scacquire>(bell, HSA_SIGNAL_CONDITION_LT, valueSeen, ticks,
                                                     HSA_WAIT_STATE_BLOCKED);
  lock.lock();
  state_ = State::Awake;
}

void Watcher::awaitWake(Lock& lock, std::optional<Nanoseconds> timeout) {
  timespec deadline{};
  if (timeout) {
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    deadline = kernel::timespecOf(static_cast<Nanoseconds>(now.count()) + *timeout);
  }
  state_ = State::AwaitsWake;
  lock.unlock();
  while (!isWoken_ &&
         ((timeout ? ::sem_timedwait(&woken_, &deadline) : ::sem_wait(&woken_)) == 0 || errno == EINTR)) {
  }
  lock.lock();
  state_ = State::Awake;
}

void Watcher::run() {
  Lock lock(mutex_);
  awaitWake(lock, std::nullopt);
  while (!isStopping_) {
    isWoken_ = false;
    // The bell is read first, so that a ring during the step is not missed.
    const Word valueSeen = bell_ != 0 ? api_.call<FunctionId::hsa_signal_load_scacquire>(bell_) : 0;
    const Sleep sleep = step_(lock);
    if (isWoken_) continue;
    if (sleep.endsAtBell) {
      awaitBell(lock, static_cast<std::int64_t>(valueSeen), sleep.timeout);
    } else {
      awaitWake(lock, sleep.timeout);
    }
  }
}

}  // namespace hsareplay::agents
