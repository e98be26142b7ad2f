// A thread that sleeps on signals and acts when they change. The runtime's handler thread would do, but a
// program's callback can block it while waiting for the very work that the agent holds up.
#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

#include "agents/hsa/machine.h"

namespace hsareplay::agents {

class Watcher {
 public:
  static constexpr Word kNoTimeout = ~Word{0};

  struct WaitList {
    std::vector<Word> signals;
    std::vector<std::int64_t> bounds;  // The wait ends when any signal is below its bound.
    Word timeout = kNoTimeout;         // In ticks.

    void add(Word signal, std::int64_t bound) {
      signals.push_back(signal);
      bounds.push_back(bound);
    }
  };

  // `step`, wake() and stop() are all called with the mutex held. The signals that `step` returns must live
  // until its next call.
  Watcher(const ApiEntries& api, std::mutex& mutex, std::function<WaitList()> step)
      : api_(api), mutex_(mutex), step_(std::move(step)) {}

  // Makes the thread call `step` again soon.
  void wake();
  // Releases the lock while it joins the thread. A later wake() starts a new thread.
  void stop(std::unique_lock<std::mutex>& lock);

 private:
  void run();

  const ApiEntries& api_;
  std::mutex& mutex_;
  std::function<WaitList()> step_;
  std::thread thread_;
  std::condition_variable woken_;
  Word wakeSignal_ = 0;  // Ends the thread's wait in the runtime.
  bool isWoken_ = false;
  bool isStopping_ = false;
};

}  // namespace hsareplay::agents
