// Lets one real thread run at a time, steps the device in between, and keeps virtual time, so that a seed
// fixes the whole run.
//
// The running thread has the turn. It gives the turn up only in this class: at a switching point, or to
// block. Whoever has the turn also steps the actors and fires the timers, so a single-threaded program never
// switches at all. A thread that blocks anywhere else loses the turn, and is "uncontrolled" until it next
// calls the scheduler: see watchdog.h.
//
// Time passes by a little at each switching point. It jumps to the next deadline only when every thread is
// blocked or backing off. A thread backs off when it yields or keeps polling: it sleeps until something
// changes, or for a time that grows as long as nothing does.
#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>
#include <unordered_map>

#include "mock_hsa/scheduler/allocator_code.h"
#include "mock_hsa/scheduler/decider.h"
#include "mock_hsa/scheduler/pending_wakes.h"
#include "mock_hsa/scheduler/spin_detector.h"
#include "mock_hsa/scheduler/stalls/outside_events.h"
#include "mock_hsa/scheduler/stalls/thread_state.h"
#include "mock_hsa/scheduler/task_sets.h"
#include "mock_hsa/scheduler/watchdog.h"

namespace hsareplay::mock {

class ControlledScheduler final : public Scheduler {
 public:
  // A wait on an object of the program's, which its address names.
  struct Wait {
    HostWait kind = HostWait::None;
    const void* object = nullptr;
    Word caller = 0;
  };

  // The calling thread becomes thread 0, and has the turn.
  explicit ControlledScheduler(std::uint64_t seed);

  // The process's scheduler, if the calling thread is under its control and does not hold the runtime lock.
  static ControlledScheduler* inControl() {
    return tSelf != nullptr && !tSelf->holdsRuntimeLock ? gInstance : nullptr;
  }
  // For the functions that an allocator may call: also null if `caller` is in the allocator.
  static ControlledScheduler* inControl(Word caller) {
    return gAllocatorCode.isInReplacement(caller) ? nullptr : inControl();
  }
  // Takes control if the environment asks for it. Null if not.
  static ControlledScheduler* instance();
  // For the child of a fork whose parent is not under control.
  static ControlledScheduler& takeControl(std::uint64_t seed);

  void enter(const void* object = nullptr) override;
  void leave() override;
  bool tryEnter(const void* object) override {
    if (tSelf != nullptr && tSelf->holdsRuntimeLock) return false;
    enter(object);
    return true;
  }
  void catchUpSoon() override;
  Nanoseconds now() override { return now_; }
  std::uint64_t choose(std::uint64_t bound) override { return decider_.choose(*holder_, bound); }
  Task& currentThread() override { return *tSelf; }
  std::uint32_t currentThreadNumber() override { return tSelf->number; }
  void block(Nanoseconds deadline) override;
  void sleepAsWork(Nanoseconds deadline) override { blockUntil(deadline, TimerKind::Work); }
  void poll(Word caller = 0) override { pollAfter(kPollsBeforeBackoff, caller); }
  void wake(Task& task) override;
  void wakeAt(Actor& actor, Nanoseconds time, TimerKind kind) override { timers_.set(actor, time, kind); }
  void cancel(Actor& actor) override;
  void progress() override;
  void awaitStall() override;
  void onStall(std::function<void()> function, Nanoseconds patience) override;
  void watchForStalls() override { watchdog_.ensureStarted(); }
  Nanoseconds lastProgress() override { return lastProgress_; }
  Nanoseconds endOfNaps() override { return endOfNaps_; }
  std::vector<HostThread> threads() override;

  bool isUntouched() override {
    return nextNumber_ == 1 && !watchdog_.isStarted() && decider_.isUntouched() &&
           timers_.earliest() == kForever;
  }
  int forkWith(std::uint64_t seed, protocol::Strategy strategy) override;

  std::optional<std::uint32_t> holdStill() override {
    watchdog_.stop();
    return tSelf != nullptr ? std::optional(tSelf->number) : std::nullopt;
  }

  // Starts another schedule in the same process.
  void reseed(std::uint64_t seed) { decider_.reseed(seed, protocol::Strategy::Random); }

  // For a wake-up where inControl() is null. The object's waiters are notified at the next switching point.
  // Async-signal-safe.
  static void notifyLater(const void* object) {
    if (gInstance != nullptr) gInstance->pendingWakes_.add(object);
  }
  // A signal handler may not unlock, and no thread can be waiting for a lock that was taken and released
  // under the runtime lock. That leaves the threads that the scheduler does not know.
  static void notifyLaterOfUnlock(const void* lock) {
    if (tSelf == nullptr) notifyLater(lock);
  }

  // As glibc does, waits until no thread waits on the condition. It is a switching point only if one does.
  void destroyCondition(const void* condition, Word caller);

  // From a signal handler, on a thread that does not hold the runtime lock.
  void giveWayIfSpinning(const ucontext_t& context);

  // The rest are for the interposed functions, and need the runtime lock.

  void yield(Word caller);
  // A thread that does nothing but read the clock is waiting for it.
  void noteClockReading();
  // A thread that keeps taking a lock, in the same `state` each time, is polling what it guards.
  bool takesManyLocks();
  void noteLocking(std::uint64_t state);

  // False if the deadline passed first. It may return true for no reason.
  bool waitOn(const Wait& wait, Nanoseconds deadline);
  // Whether a POSIX signal has ended the thread's latest wait, which must then fail with EINTR.
  static bool signalEndedWait() { return tSelf->signalEndedWait; }
  // Wakes at most `count` of the object's waiters, which the policy picks, and returns how many.
  std::size_t notify(const void* object, std::size_t count = ~std::size_t{0});

  // For locks that do not record their holder.
  void noteHeld(const void* object) { holders_.emplace(object, tSelf->number); }
  void noteReleased(const void* object);
  bool isHeld(const void* object) const { return holders_.contains(object); }

  int createThread(Word caller, pthread_t* handle, const pthread_attr_t* attributes, void* (*start)(void*),
                   void* argument);
  // The object that is notified when the thread ends. Null if it has ended, or is the calling thread.
  const void* otherThread(pthread_t handle) const;
  // Ends the thread's wait at a cancellation point, or its next one.
  void interrupt(pthread_t handle);

 private:
  // A loop counts if it is in a new state at each of this many polls in a row.
  static constexpr std::uint32_t kLoopSamples = 16;

  struct Thread final : DecidingThread {
    std::atomic<std::int32_t> tid{0};
    std::int32_t tidInParent = 0;  // After a fork, locks still name the thread by this id.
    std::atomic<std::uint32_t> hasTurn{0};
    bool holdsRuntimeLock = true;
    Watchdog::Lease lease = 0;
    std::uint64_t entries = 0;

    bool blocked = false;
    bool timed = false;
    bool backingOff = false;
    bool interrupted = false;
    Wait wait;
    bool notified = false;
    std::atomic<bool> wasSignalled{false};  // During this wait, by a signal that does not restart calls.
    bool signalEndedWait = false;
    const void* destroys = nullptr;  // The condition whose waiters it waits for.
    std::string uncontrolledCall;    // The system call, while the thread is uncontrolled.
    Thread* nextArrival = nullptr;
    std::atomic<std::uint32_t> admitted{0};

    // The counts start again whenever the epoch changes.
    std::uint64_t epoch = 0;
    std::uint32_t polls = 0;
    std::uint32_t backoffs = 0;
    std::uint32_t timeouts = 0;
    std::uint32_t readings = 0;
    std::uint32_t lockings = 0;
    std::uint32_t sameLockings = 0;
    std::array<std::uint64_t, 4> lockingStates{};
    SpinDetector spins;
    std::uint32_t loopSamples = 0;
    StateHistory<kLoopSamples> loopStates;
    bool hadExtraTime = false;

    pthread_t handle{};
    Word creator = 0;
    void* (*start)(void*) = nullptr;
    void* argument = nullptr;
    int destructorRounds = 0;
  };

  // HIP reads a queue's index twice in a row without waiting for anything.
  static constexpr std::uint32_t kPollsBeforeBackoff = 4;

  // controlled_scheduler.cpp: who runs next.
  void switchingPoint();
  void fireTimers();
  Thread& pickThread();
  bool hasOutsideEvents() const {
    return arrivals_.load(std::memory_order_relaxed) != nullptr || !pendingWakes_.empty();
  }
  void catchUpWithProgress(Thread& thread) const;
  void pollAfter(std::uint32_t tolerated, Word caller = 0);
  void grantLease();
  void backOff(TimerKind kind);
  void blockUntil(Nanoseconds deadline, TimerKind kind);
  void stopWaiting(Thread& thread);
  void handOver(Thread& from, Thread& to);
  static void awaitTurn(Thread& thread);

  // controlled_stalls.cpp: what happens when no task is ready.
  void idle();
  bool idleInRealTime();
  bool isPastUsersLimit() const;
  void sampleLoop(Word caller);
  bool givesExtraTime();
  bool awaitSignals();
  bool interruptWaits();
  void stall();

  // controlled_threads.cpp: threads that begin, end, leave control and return.
  static void* runThread(void* thread);
  static void endThread(void* thread);
  void becomeCallingThread(Thread& thread);
  void arrive(Thread& thread);
  void admitArrivals();
  bool deliverPendingWakes();
  void awaitRunnableThreads();
  void takeOver(const std::string& systemCall);
  void loseControl(const std::string& why);
  void resetAfterFork();
  const Thread* waiterOn(const void* condition) const;
  std::optional<std::uint32_t> holderOf(const Wait& wait) const;

  static inline ControlledScheduler* gInstance = nullptr;
  [[gnu::tls_model("initial-exec")]] static inline thread_local Thread* tSelf = nullptr;

  Decider decider_;
  Nanoseconds now_ = 0;
  Thread* holder_ = nullptr;
  ReadySet readyThreads_;
  ReadySet readyActors_;
  Timers timers_;
  std::vector<Thread*> backingOff_;
  std::unordered_map<const void*, std::vector<Thread*>> waiters_;
  std::unordered_multimap<const void*, std::uint32_t> holders_;

  std::unordered_map<pthread_t, std::unique_ptr<Thread>> threads_;
  std::vector<std::unique_ptr<Thread>> onlyInParent_;
  std::unique_ptr<Thread> lastEnded_;
  std::int32_t leavingTid_ = 0;
  std::uint32_t nextNumber_ = 0;
  pthread_key_t exitKey_{};

  Watchdog watchdog_{[this](const std::string& systemCall) { takeOver(systemCall); }};
  std::uint32_t uncontrolled_ = 0;
  // Threads that want the turn and are in no ready set, as a list. The count is a futex word.
  std::atomic<Thread*> arrivals_{nullptr};
  std::atomic<std::uint32_t> arrivalCount_{0};
  PendingWakes pendingWakes_;
  std::atomic<bool> mustCatchUp_{false};

  std::uint64_t epoch_ = 1;  // Counts progress.
  Nanoseconds lastProgress_ = 0;
  Nanoseconds endOfNaps_ = 0;
  std::uint32_t jumpsSinceProgress_ = 0;
  std::uint32_t stuckChecks_ = 0;
  Nanoseconds patience_;
  bool patienceIsUsers_ = false;
  Nanoseconds realTimeIdle_ = 0;  // Since the last progress, as are the next three.
  std::optional<Nanoseconds> firstRealStall_;
  TimerAllowance timerAllowance_;
  Nanoseconds endOfExtraTime_ = 0;
  std::uint32_t threadWithExtraTime_ = 0;
  Word extraPolls_ = 0;
  std::uint32_t conditionDestroyers_ = 0;
  Thread* stallWaiter_ = nullptr;
  std::function<void()> onStall_;
};

}  // namespace hsareplay::mock
