// Watches the thread that has the turn, for the waits that no interposed function sees: the loader's
// lock, an inline system call, a bare spin loop, or stdio's read from a pipe (blocked_call.h).
//
// While that thread runs its own code it has a lease, which it hands in when it next takes the runtime lock.
// If it sleeps in the kernel instead, the watchdog revokes the lease, and so has the turn itself. The thread
// will wake at a moment that no seed fixes, so the run is no longer under control.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <utility>

#include "mock_hsa/scheduler/job/job.h"
#include "os/process/thread_status.h"

namespace hsareplay::mock {

class Watchdog {
 public:
  using Lease = std::uint64_t;

  // Called on the watchdog's thread, which must pass the turn on. It is told what the holder was doing.
  using TakeOver = std::function<void(const std::string& systemCall)>;

  // A read or a write is given the time that a busy machine may take over it.
  static constexpr std::uint32_t kChecksAtOtherCall = 200;

  // A spin is recognised within a few samples, so after 100 the thread is most likely computing.
  static bool samplesSpinAt(std::uint32_t checks) { return checks < 100 || checks % 10 == 0; }
  static std::int32_t threadOf(Lease lease) {
    return static_cast<std::int32_t>(lease & ((Lease{1} << kTidBits) - 1));
  }

  Watchdog(const Job& job, TakeOver takeOver) : job_(job), takeOver_(std::move(takeOver)) {}

  // For the holder of the turn.

  void ensureStarted() {
    if (!started_) start();
  }
  bool isStarted() const { return started_; }
  // A thread that sleeps for this long loses the turn, even if no other could use it. 0 is no limit.
  void limitSleeps(Nanoseconds limit) { longestSleep_ = limit; }
  // Another process waits for a descriptor, which the sleeping thread may have written.
  void setPeersListen(bool listen) { peersListen_ = listen; }
  bool peersListen() const { return peersListen_; }
  void stop() { stopping_ = true; }
  void forgetThreadAfterFork() { started_ = false; }

  // Taking the turn from a thread is of no use unless `othersCouldRun`, or the thread waits for another.
  Lease grant(std::int32_t tid, bool othersCouldRun) {
    const Lease lease =
        ++leases_ << (kTidBits + 1) | Lease{othersCouldRun} << kTidBits | static_cast<Lease>(tid);
    job_.self().lease.store(lease, std::memory_order_relaxed);
    lease_.store(lease, std::memory_order_release);
    return lease;
  }
  // False if the lease was revoked.
  bool handIn(Lease lease) {
    if (!lease_.compare_exchange_strong(lease, 0, std::memory_order_acquire)) return false;
    job_.self().lease.store(0, std::memory_order_relaxed);
    return true;
  }

 private:
  static constexpr unsigned kTidBits = 22;  // Linux's limit.

  void start();
  void run();
  // What the holder is doing, if it is time to take the turn from it.
  std::string examine(Lease lease, std::uint32_t checks);

  const Job& job_;
  TakeOver takeOver_;
  std::atomic<bool> peersListen_{false};
  std::atomic<Lease> lease_{0};
  Lease leases_ = 0;
  bool started_ = false;
  std::atomic<std::uint32_t> running_{0};
  std::atomic<bool> stopping_{false};
  std::atomic<Nanoseconds> longestSleep_{0};

  // These two describe the lease that is being watched.
  std::uint32_t checksAsleep_ = 0;
  std::uint64_t firstCpuTime_ = 0;
};

}  // namespace hsareplay::mock
