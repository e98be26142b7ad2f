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

  struct Interest {
    std::vector<Word> signals;
    std::vector<std::int64_t> bounds;  // Each is of interest once it is below its bound.
    Word timeout = kNoTimeout;         // In ticks.

    void add(Word signal, std::int64_t bound) {
      signals.push_back(signal);
      bounds.push_back(bound);
    }
  };

  // `step` is called with the mutex held, and so are both methods. Its signals must outlive the next step.
  Watcher(const ApiEntries& api, std::mutex& mutex, std::function<Interest()> step)
      : api_(api), mutex_(mutex), step_(std::move(step)) {}

  // Has another step taken soon.
  void poke();
  // Lets go of the lock meanwhile. It can be poked again afterwards.
  void stop(std::unique_lock<std::mutex>& lock);

 private:
  void run();

  const ApiEntries& api_;
  std::mutex& mutex_;
  std::function<Interest()> step_;
  std::thread thread_;
  std::condition_variable wake_;
  Word bell_ = 0;  // A signal that ends its wait in the runtime.
  bool isPoked_ = false;
  bool isStopping_ = false;
};

}  // namespace hsareplay::agents
