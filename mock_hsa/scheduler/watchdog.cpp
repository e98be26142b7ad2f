#include "mock_hsa/scheduler/watchdog.h"

#include <pthread.h>

#include "mock_hsa/scheduler/blocked_call.h"
#include "mock_hsa/scheduler/spin_detector.h"
#include "os/process/signals_blocked.h"

namespace hsareplay::mock {
namespace {

// Each check costs a few microseconds of the processor that the program runs on.
constexpr Nanoseconds kWatchInterval = 1'000'000;

// A futex that no running thread could wake will not be woken.
constexpr std::uint32_t kChecksAtFutex = 3;

std::uint64_t cpuTimeOf(std::int32_t tid) {
  constexpr clockid_t kSchedulingClockOfThread = 6;
  return kernel::readClock(static_cast<clockid_t>(~static_cast<unsigned>(tid) << 3) |
                           kSchedulingClockOfThread);
}

bool anotherThreadRuns() {
  return std::ranges::any_of(kernel::threadIds(), [](std::int32_t tid) {
    return tid != kernel::threadId() && kernel::statusOf(tid).runs;
  });
}

}  // namespace

void Watchdog::start() {
  started_ = true;
  const SignalsBlocked blocked;
  pthread_t thread{};
  const auto body = [](void* self) -> void* { return static_cast<Watchdog*>(self)->run(), nullptr; };
  running_ = 0;
  // A sanitizer must see this call. The scheduler's own wrapper passes it on, because this thread holds the
  // runtime lock.
  if (::pthread_create(&thread, nullptr, body, this) != 0) return;
  pthread_detach(thread);
  while (running_ == 0) kernel::futexWait(running_, 0);
}

std::string Watchdog::examine(Lease lease, std::uint32_t checks) {
  const auto tid = threadOf(lease);
  const bool othersCouldRun = (lease >> kTidBits & 1) != 0;
  if (checks == 1) {
    checksAsleep_ = 0;
    firstCpuTime_ = cpuTimeOf(tid);
  }
  const kernel::ThreadStatus status = kernel::statusOf(tid);
  checksAsleep_ = status.sleeps ? checksAsleep_ + 1 : 0;
  if (status.sleeps && status.call == SYS_futex)
    return checksAsleep_ >= (anotherThreadRuns() ? kChecksAtOtherCall : kChecksAtFutex) ? status.callName()
                                                                                        : "";
  const bool takesSamples = job_.self().takesSamples;
  if (status.sleeps && takesSamples && checksAsleep_ < kChecksAtOtherCall && mayParkIn(status.call))
    SpinDetector::sample(tid);
  const bool isOverdue = longestSleep_ != 0 && checksAsleep_ * kWatchInterval >= longestSleep_ &&
                         status.call != SYS_wait4 && status.call != SYS_waitid;
  if (!othersCouldRun && !peersListen_ && !status.runs && !isOverdue) return {};
  if (status.sleeps) return checksAsleep_ >= kChecksAtOtherCall ? status.callName() : "";
  if (takesSamples && samplesSpinAt(checks)) SpinDetector::sample(tid);
  return othersCouldRun && job_.run().endsComputation(std::max(cpuTimeOf(tid), firstCpuTime_) - firstCpuTime_)
             ? "none"
             : "";
}

void Watchdog::run() {
  pthread_setname_np(pthread_self(), "hsa-watchdog");
  // A thread's first allocation maps its heap, which must not shift the program's addresses at a random
  // moment.
  void* volatile first = std::malloc(1);
  std::free(first);
  running_ = 1;
  kernel::futexWake(running_);
  Lease watched = 0;
  std::uint32_t checks = 0;
  while (!stopping_) {
    kernel::sleep(kWatchInterval);
    ++job_.self().watchdogTicks;
    const Lease lease = lease_.load(std::memory_order_relaxed);
    checks = std::exchange(watched, lease) == lease && lease != 0 ? checks + 1 : 0;
    if (checks == 0) continue;
    const std::string systemCall = examine(lease, checks);
    if (!systemCall.empty() && handIn(lease)) takeOver_(systemCall);
  }
}

}  // namespace hsareplay::mock
