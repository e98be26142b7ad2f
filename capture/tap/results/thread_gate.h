// Keeps the program's threads away from host memory while a kernel writes to it.
//
// A signal would interrupt their system calls, so threads are stopped only where they return from HSA or
// enter a callback. One thread at a time closes the gate, and it opens by itself after HoldLimit::kLongest.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

#include "capture/tap/results/hold_limit.h"

namespace hsareplay::capture {

class ThreadGate {
 public:
  static std::int32_t ownThreadId();

  void enterCall();
  // Waits while another thread has closed the gate.
  void leaveCall();

  // Returns once each of `threads` is in a call, asleep or gone, or has been waited for long enough. With
  // `allOthers`, the same goes for the process's other threads, which are waited for only briefly.
  void close(const std::set<std::int32_t>& threads, bool allOthers);
  void open();

 private:
  struct Thread {
    bool isInCall = false;
    bool isRestless = false;  // It has outlasted a wait for all other threads.
    HoldLimit limit;
  };

  void awaitOpening(std::unique_lock<std::mutex>& lock);

  bool isAtRest(std::int32_t id);
  void awaitAllOthers();

  HoldLimit othersLimit_;
  std::mutex mutex_;
  std::condition_variable opened_;
  std::int32_t closer_ = 0;
  HoldLimit::Clock::time_point opensAt_;
  std::map<std::int32_t, Thread> threads_;
};

}  // namespace hsareplay::capture
