#include "mock_hsa/scheduler/free_scheduler.h"

#include <memory>
#include <thread>
#include <utility>

#include "trace/signals_blocked.h"

namespace hsareplay::mock {
namespace {

// Linux ends a timed sleep some 50 microseconds late, which is longer than most of the mock's kernels.
constexpr Nanoseconds kShortestSleep = 60'000;

constexpr std::uint32_t kPollsBeforeYield = 16;
constexpr int kStepsPerTurn = 64;

}  // namespace

Nanoseconds FreeScheduler::now() {
  return static_cast<Nanoseconds>(std::chrono::nanoseconds(Clock::now() - start_).count());
}

FreeScheduler::Thread& FreeScheduler::self() {
  // Never destroyed, since programs call HSA from destructors that would run after this one.
  alignas(Thread) thread_local std::array<std::byte, sizeof(Thread)> storage;
  thread_local Thread* thread = nullptr;
  if (thread == nullptr) thread = std::construct_at(reinterpret_cast<Thread*>(storage.data()), threads_++);
  return *thread;
}

void FreeScheduler::waitOn(std::condition_variable& wake, Nanoseconds deadline) {
  std::unique_lock lock(mutex_, std::adopt_lock);
  // NOLINTBEGIN(bugprone-spuriously-wake-up-functions): the callers look again.
  if (deadline == kForever) {
    wake.wait(lock);
  } else {
    wake.wait_until(lock, start_ + std::chrono::nanoseconds(deadline));
  }
  // NOLINTEND(bugprone-spuriously-wake-up-functions)
  static_cast<void>(lock.release());
}

void FreeScheduler::letOthersIn() {
  leave();
  std::this_thread::yield();
  enter();
}

void FreeScheduler::block(Nanoseconds deadline) { waitOn(self().wake, deadline); }

void FreeScheduler::poll() {
  Thread& thread = self();
  if (std::exchange(thread.epoch, epoch_) != epoch_) thread.polls = 0;
  if (++thread.polls >= kPollsBeforeYield) letOthersIn();
}

void FreeScheduler::wake(Task& task) {
  if (!task.isActor()) return static_cast<Thread&>(task).wake.notify_one();
  timers_.clear(task);
  ready_.add(task);
  wakeDevice();
}

void FreeScheduler::wakeAt(Actor& actor, Nanoseconds time, TimerKind kind) {
  timers_.set(actor, time, kind);
  wakeDevice();
}

void FreeScheduler::cancel(Actor& actor) {
  timers_.clear(actor);
  ready_.remove(actor);
}

void FreeScheduler::wakeDevice() {
  if (std::exchange(deviceStarted_, true)) return deviceWake_.notify_one();
  const trace::SignalsBlocked blocked;
  std::thread([this] { runDevice(); }).detach();
}

void FreeScheduler::runDevice() {
  pthread_setname_np(pthread_self(), "hsa-device");
  enter();
  for (;;) {
    for (int steps = 0; steps < kStepsPerTurn; ++steps) {
      while (Task* due = timers_.takeDue(now())) ready_.add(*due);
      if (ready_.empty()) break;
      static_cast<Actor&>(ready_.take(choose(ready_.size()))).step();
    }
    if (ready_.empty() && timers_.earliest() > now() + kShortestSleep) {
      waitOn(deviceWake_, timers_.earliest());
    } else {
      letOthersIn();
    }
  }
}

}  // namespace hsareplay::mock
