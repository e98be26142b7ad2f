// Takes HIP's calls from the span library, on the threads that make them.
//
// Taking the runtime lock there would be a switching point, and a seed would then mean another schedule with
// --check than without. So the calls wait here until the next HSA call, before which nothing depends on them.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "os/process/system_calls.h"
#include "rocm/hip/call_observer.h"

namespace hsareplay::mock {

// A lock that the controlled scheduler knows nothing of. Its holder must never wait.
class UnscheduledLock {
 public:
  void lock() {
    while (isHeld_.exchange(true, std::memory_order_acquire)) kernel::call(SYS_sched_yield);
  }
  void unlock() { isHeld_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> isHeld_{false};
};

class MissingResults;

class HipObservations {
 public:
  struct Observed {
    HipCall call;
    Word thread;
  };

  // It is never destroyed: programs call HIP from their exit handlers.
  static HipObservations& ofThisProcess();
  static Word thisThread();

  // `catchUp` is called without the runtime lock if very many calls are waiting. It should take() them.
  void keepCalls(std::function<void()> catchUp);
  std::vector<Observed> take();
  // That object has to outlive the process's calls of HIP.
  void showCallsTo(MissingResults& missingResults);

 private:
  static void observe(const HipCall& call);

  UnscheduledLock lock_;
  std::vector<Observed> waiting_;
  std::function<void()> catchUp_;
  std::atomic<bool> keepsCalls_{false};
  std::atomic<MissingResults*> missingResults_{nullptr};
};

}  // namespace hsareplay::mock
