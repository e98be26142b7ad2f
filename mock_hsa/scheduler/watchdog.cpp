#include "mock_hsa/scheduler/watchdog.h"

#include <pthread.h>

#include "mock_hsa/scheduler/spin_detector.h"
#include "os/process/signals_blocked.h"

namespace hsareplay::mock {
namespace {

// Each look costs a few microseconds of the processor that the program runs on.
constexpr Nanoseconds kWatchInterval = 1'000'000;

// A futex that no running thread could wake will not be woken. A read or a write is given the time that a
// busy machine may take over it.
constexpr std::uint32_t kLooksAtFutex = 3;
constexpr std::uint32_t kLooksAtOtherCall = 200;

// A spin is recognised within a few samples, so after these the thread is most likely computing.
constexpr std::uint32_t kEagerSamples = 50;
constexpr std::uint32_t kLooksPerLaterSample = 10;

// A loop that counts while it waits looks just like work. HIP compiles its own kernels in about a second.
constexpr Nanoseconds kLongestComputation = 5 * kSecond;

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
  // Through a sanitizer, if there is one. The scheduler lets it by, as this thread is inside.
  if (::pthread_create(&thread, nullptr, body, this) != 0) return;
  pthread_detach(thread);
  while (running_ == 0) kernel::futexWait(running_, 0);
}

std::string Watchdog::examine(Lease lease, std::uint32_t looks) {
  const auto tid = static_cast<std::int32_t>(lease & ((Lease{1} << kTidBits) - 1));
  const bool othersCouldRun = (lease >> kTidBits & 1) != 0;
  if (looks == 1) {
    looksAsleep_ = 0;
    firstCpuTime_ = cpuTimeOf(tid);
  }
  const kernel::ThreadStatus status = kernel::statusOf(tid);
  looksAsleep_ = status.sleeps ? looksAsleep_ + 1 : 0;
  if (status.sleeps && status.call == SYS_futex)
    return looksAsleep_ >= (anotherThreadRuns() ? kLooksAtOtherCall : kLooksAtFutex) ? status.callName() : "";
  if (!othersCouldRun && !status.runs) return {};
  if (status.sleeps) return looksAsleep_ >= kLooksAtOtherCall ? status.callName() : "";
  if (looks < kEagerSamples || looks % kLooksPerLaterSample == 0) SpinDetector::sample(tid);
  return othersCouldRun && cpuTimeOf(tid) > firstCpuTime_ + kLongestComputation ? "none" : "";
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
  std::uint32_t looks = 0;
  while (!stopping_) {
    kernel::sleep(kWatchInterval);
    const Lease lease = lease_.load(std::memory_order_relaxed);
    looks = std::exchange(watched, lease) == lease && lease != 0 ? looks + 1 : 0;
    if (looks == 0) continue;
    const std::string systemCall = examine(lease, looks);
    if (!systemCall.empty() && handIn(lease)) takeOver_(systemCall);
  }
}

}  // namespace hsareplay::mock
