// Lets the program's threads run as the operating system likes, in real time. The runtime lock is a mutex,
// and the device is a thread that takes it to step the actors.
#pragma once

#include <condition_variable>
#include <mutex>

#include "mock_hsa/scheduler/random_policy.h"
#include "mock_hsa/scheduler/task_sets.h"

namespace hsareplay::mock {

// Never destroyed, as its device thread never ends.
class FreeScheduler final : public Scheduler {
 public:
  FreeScheduler();

  void enter(const void* /*object*/ = nullptr) override { mutex_.lock(); }
  void leave() override { mutex_.unlock(); }
  Nanoseconds now() override;
  std::uint64_t choose(std::uint64_t bound) override { return bound <= 1 ? 0 : random_.below(bound); }
  Task& currentThread() override { return self(); }
  std::uint32_t currentThreadNumber() override { return self().number; }
  void block(Nanoseconds deadline) override;
  void blockUntilNeeded() override;
  void sleepAsWork(Nanoseconds deadline) override;
  void poll() override;
  void wake(Task& task) override;
  void wakeAt(Actor& actor, Nanoseconds time, TimerKind kind) override;
  void cancel(Actor& actor) override;
  void progress() override { ++epoch_; }
  // Nothing tells a stall from a slow program here, so this waits to be woken.
  void awaitStall() override { block(kForever); }
  // Without `patience`, only a certain stall counts: every thread of the process waits without a timeout.
  void onStall(std::function<void()> function, Nanoseconds patience) override;
  Nanoseconds lastProgress() override { return lastProgress_; }
  std::vector<HostThread> threads() override;

 private:
  using Clock = std::chrono::steady_clock;

  struct Thread final : Task {
    explicit Thread(std::uint32_t number) : Task(false), number(number) {}

    std::uint32_t number;
    std::condition_variable wake;
    std::uint64_t epoch = 0;
    std::uint32_t polls = 0;
  };

  void prepareFork();
  void resetAfterFork();
  Thread& self();
  void waitOn(std::condition_variable& wake, Nanoseconds deadline);
  void letOthersIn();
  void wakeDevice();
  [[noreturn]] void runDevice();
  void checkForStall();
  bool isComputing();

  std::mutex mutex_;
  const Clock::time_point start_ = Clock::now();
  RandomPolicy random_{0};
  std::vector<std::int32_t> tids_;  // By thread number.
  std::uint64_t epoch_ = 0;
  ReadySet ready_;
  Timers timers_;
  bool deviceStarted_ = false;
  std::int32_t deviceTid_ = 0;
  std::condition_variable deviceWake_;

  std::function<void()> onStall_;
  Nanoseconds patience_ = 0;
  Nanoseconds nextCheck_ = kForever;
  Nanoseconds lastProgress_ = 0;  // To within one check.
  std::uint64_t epochAtCheck_ = 0;
  std::uint32_t blockedThreads_ = 0;
  Nanoseconds workUntil_ = 0;
  bool polledSinceCheck_ = false;
  bool ranAtCheck_ = false;
  std::uint32_t stuckChecks_ = 0;
  // Kept only if there is a limit to patience.
  std::vector<std::int32_t> threadsAtFork_;
  std::vector<std::int32_t> onlyInParent_;
};

}  // namespace hsareplay::mock
