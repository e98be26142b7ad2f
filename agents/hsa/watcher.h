// A thread of the agent's that acts when the device has got on, or when a time has passed. The runtime's
// handler thread would do, but a program's callback can block it while waiting for the very work that the
// agent holds up.
//
// The thread waits for one signal only, its bell, because ROCr 7's waits for several signals corrupt the
// heap. So a packet whose completion the thread must see is followed by a barrier that completes the bell.
#pragma once

#include <semaphore.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "agents/hsa/machine.h"

namespace hsareplay::agents {

// Every method but wake() is called with the mutex held.
class Watcher {
 public:
  using Lock = std::unique_lock<std::mutex>;

  // What ends the thread's next sleep, apart from wake().
  struct Sleep {
    bool endsAtBell = false;
    std::optional<Nanoseconds> timeout{};
  };

  // `step` must not throw. It may release the lock meanwhile.
  Watcher(const ApiEntries& api, std::mutex& mutex, std::function<Sleep(Lock&)> step)
      : api_(api), mutex_(mutex), step_(std::move(step)) {
    ::sem_init(&woken_, 0, 0);
  }

  // Starts the thread unless it runs. Throws if the system refuses.
  void start();
  // Also starts the thread. 0 if the runtime has no signal left.
  Word bell();
  // Makes the thread call `step` again soon. A POSIX signal handler may call this.
  void wake();
  // Releases the lock while it joins the thread. The watcher can be started again, with a new bell.
  // The bell is destroyed only if no queue is left whose packets may name it.
  void stop(Lock& lock, bool areQueuesLeft = false);

 private:
  enum class State : std::uint8_t { Awake, AwaitsBell, AwaitsWake };

  void run();
  void awaitWake(Lock& lock, std::optional<Nanoseconds> timeout);
  void awaitBell(Lock& lock, std::int64_t valueSeen, std::optional<Nanoseconds> timeout);

  const ApiEntries& api_;
  std::mutex& mutex_;
  std::function<Sleep(Lock&)> step_;
  std::thread thread_;
  sem_t woken_{};
  Word bell_ = 0;  // It counts down.
  Word ticksPerSecond_ = 0;
  // The thread sets its state and then reads isWoken_, and wake() does the reverse, so no wake is lost.
  std::atomic<State> state_{State::Awake};
  std::atomic<bool> isWoken_{false};
  bool isStopping_ = false;
};

}  // namespace hsareplay::agents
