// Lets the program's threads run as the operating system likes, in real time. The runtime lock is a mutex,
// and the device is a thread that takes it to step the actors.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>

#include "mock_hsa/scheduler/random_policy.h"
#include "mock_hsa/scheduler/stalls/job_post.h"
#include "mock_hsa/scheduler/stalls/stall_watch.h"
#include "mock_hsa/scheduler/task_sets.h"

namespace hsareplay::mock {

// Never destroyed, as its device thread never ends.
class FreeScheduler final : public Scheduler {
 public:
  FreeScheduler();

  void enter(const void* object = nullptr) override;
  void leave() override;
  bool tryEnter(const void* object) override;
  // The interrupted thread catches up before it leaves or blocks.
  void catchUpSoon() override { mustCatchUp_ = true; }
  Nanoseconds now() override;
  std::uint64_t choose(std::uint64_t bound) override { return bound <= 1 ? 0 : random_.below(bound); }
  Task& currentThread() override { return self(); }
  std::uint32_t currentThreadNumber() override { return self().number; }
  void block(Nanoseconds deadline) override;
  void blockUntilNeeded() override;
  void blockBetweenLooks(Nanoseconds deadline) override;
  void sleepAsWork(Nanoseconds deadline) override;
  void poll(Word caller) override;
  void wake(Task& task) override;
  void wakeAt(Actor& actor, Nanoseconds time, TimerKind kind) override;
  void cancel(Actor& actor) override;
  void beginOwnWork() override { keepsWork_ = deviceStarted_; }
  void finishOwnWork() override;
  void progress() override { ++epoch_; }
  void noteProgramsWork() override { lastProgress_ = now(); }
  // Nothing tells a stall from a slow program here, so this waits to be woken.
  void awaitStall(bool /*hasNoRemedy*/) override { block(kForever); }
  // Without `patience`, a stall is what stall_watch.h says.
  void onStall(std::function<void()> function, Nanoseconds patience) override;
  void watchForStalls() override {
    if (onStall_ && !deviceStarted_) wakeDevice();
  }
  Word stalledProcesses() const override { return stalledProcesses_; }
  Nanoseconds lastProgress() override { return lastProgress_; }
  std::vector<HostThread> threads() override;
  std::optional<std::uint32_t> holdStill() override;

 private:
  using Clock = std::chrono::steady_clock;
  // A futex word that is set while its thread sleeps. A signal handler that interrupts the sleep may take the
  // runtime lock and wake its own thread, which a condition variable would not allow.
  using Sleep = std::atomic<std::uint32_t>;

  struct Thread final : Task {
    explicit Thread(std::uint32_t number) : Task(false), number(number) {}

    std::uint32_t number;
    Sleep sleep{0};
    std::uint64_t epoch = 0;
    std::uint32_t polls = 0;
  };

  // One for each thread, including the device's.
  struct Local {
    bool isEntered = false;
    Thread* thread = nullptr;
  };

  void prepareFork();
  void resetAfterFork();
  void enterAs(Local& local);
  Thread& self() { return holder_->thread != nullptr ? *holder_->thread : addThread(); }
  Thread& addThread();
  void waitOn(Sleep& sleep, Nanoseconds deadline);
  static void end(Sleep& sleep);
  void letOthersIn();
  void wakeDevice();
  void takeDueSteps();
  [[noreturn]] void runDevice();
  void checkForStall();
  void judge(const StallWatch::Judgement& judgement, bool isMidway);
  // Reports a hang if the supervisor has asked for that.
  void postStanding(protocol::Standing standing, bool mayHearOutside = false);
  bool noteProgress();
  StallWatch::Facts takeFacts();
  Clocks clocks();

  static constinit thread_local Local tLocal;

  std::mutex mutex_;
  Local* holder_ = nullptr;  // Of the mutex. It saves looking up thread-local storage.
  std::atomic<bool> mustCatchUp_{false};
  const Clock::time_point start_ = Clock::now();
  RandomPolicy random_{0};
  std::vector<StallWatch::Activity> activities_;  // By thread number.
  std::uint64_t epoch_ = 0;
  ReadySet ready_;
  Timers timers_;
  bool deviceStarted_ = false;
  bool keepsWork_ = false;
  bool hasKeptWork_ = false;
  std::int32_t deviceTid_ = 0;
  Sleep deviceSleep_{0};

  std::function<void()> onStall_;
  Nanoseconds patience_ = 0;
  Word stalledProcesses_ = 1;
  Nanoseconds nextCheck_ = kForever;
  Nanoseconds lastProgress_ = 0;  // To within one check.
  std::uint64_t epochAtCheck_ = 0;
  std::uint32_t blockedThreads_ = 0;
  Nanoseconds workUntil_ = 0;
  bool polledSinceCheck_ = false;
  std::unique_ptr<StallWatch> watch_;  // Null while there is progress. Only the device's thread uses it.
  JobPost post_;
  Nanoseconds notJoiningAt_ = 0;  // When it last made progress, or was not joining its peers.
  bool wantsStates_ = false;
  std::vector<std::int32_t> threadsAtFork_;
  std::vector<std::int32_t> onlyInParent_;
};

}  // namespace hsareplay::mock
