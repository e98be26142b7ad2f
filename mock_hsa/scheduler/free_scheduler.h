// Lets the program's threads run as the operating system likes, in real time. Being inside is holding one
// lock, and the device is a thread that takes it to step the actors.
#pragma once

#include <condition_variable>
#include <mutex>

#include "mock_hsa/scheduler/random_policy.h"
#include "mock_hsa/scheduler/task_sets.h"

namespace hsareplay::mock {

// Never destroyed, as its device thread never ends.
class FreeScheduler final : public Scheduler {
 public:
  void enter() override { mutex_.lock(); }
  void leave() override { mutex_.unlock(); }
  Nanoseconds now() override;
  std::uint64_t choose(std::uint64_t bound) override { return bound <= 1 ? 0 : random_.below(bound); }
  Task& currentThread() override { return self(); }
  std::uint32_t currentThreadNumber() override { return self().number; }
  void block(Nanoseconds deadline) override;
  void poll() override;
  void wake(Task& task) override;
  void wakeAt(Actor& actor, Nanoseconds time, TimerKind kind) override;
  void cancel(Actor& actor) override;
  void progress() override { ++epoch_; }
  // Nothing tells a stall from a slow program here, so this waits to be woken.
  void awaitStall() override { block(kForever); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Thread final : Task {
    explicit Thread(std::uint32_t number) : Task(false), number(number) {}

    std::uint32_t number;
    std::condition_variable wake;
    std::uint64_t epoch = 0;
    std::uint32_t polls = 0;
  };

  Thread& self();
  void waitOn(std::condition_variable& wake, Nanoseconds deadline);
  void letOthersIn();
  void wakeDevice();
  [[noreturn]] void runDevice();

  std::mutex mutex_;
  const Clock::time_point start_ = Clock::now();
  RandomPolicy random_{0};
  std::uint32_t threads_ = 0;
  std::uint64_t epoch_ = 0;
  ReadySet ready_;
  Timers timers_;
  bool deviceStarted_ = false;
  std::condition_variable deviceWake_;
};

}  // namespace hsareplay::mock
