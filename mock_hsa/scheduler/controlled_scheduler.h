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
//
// The processes of a command share the turn and the clock (job/job_state.h). Nothing tells a thread when its
// wait for a descriptor, a child or shared memory is over. It is "parked", and the scheduler looks at its
// wait whenever something has happened that could end it.
#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>
#include <unordered_map>

#include "mock_hsa/scheduler/allocator_code.h"
#include "mock_hsa/scheduler/decider.h"
#include "mock_hsa/scheduler/deferred_signals.h"
#include "mock_hsa/scheduler/job/job.h"
#include "mock_hsa/scheduler/pending_wakes.h"
#include "mock_hsa/scheduler/spin_detector.h"
#include "mock_hsa/scheduler/stalls/host_kernel_threads.h"
#include "mock_hsa/scheduler/stalls/outside_events.h"
#include "mock_hsa/scheduler/stalls/thread_state.h"
#include "mock_hsa/scheduler/task_sets.h"
#include "mock_hsa/scheduler/watchdog.h"

namespace hsareplay::mock {

class ControlledScheduler final : public Scheduler {
 public:
  // What a thread is parked for.
  struct Parking {
    enum Kind : std::uint8_t {
      Descriptor,
      Input,  // The descriptor 0.
      Child,
      Signal,
      SharedMemory,
      AnyMemory,  // A futex that is not marked as private, which most of them are all the same.
    };

    Kind kind;
    const char* call;              // For a diagnosis.
    std::function<bool()> isOver;  // It is called on any thread, and does not block.
    Reach reach = Reach::Job;
  };

  // A wait on an object of the program's, which its address names.
  struct Wait {
    HostWait kind = HostWait::None;
    const void* object = nullptr;
    Word caller = 0;
    Parking* parking = nullptr;
  };

  // The calling thread becomes thread 0, and has the turn.
  explicit ControlledScheduler(std::uint64_t seed);

  // The process's scheduler, if the calling thread is under its control, does not hold the runtime lock, and
  // is not known to be in the allocator.
  static ControlledScheduler* inControl() {
    return tSelf != nullptr && !tSelf->holdsRuntimeLock && !AllocatorCall::isInProgress() ? gInstance
                                                                                          : nullptr;
  }
  // For the functions that an allocator may call, which need a closer look at their `caller`.
  static ControlledScheduler* inControl(Word caller) {
    ControlledScheduler* scheduler = inControl();
    return scheduler == nullptr || gAllocatorCode.hasCalled(caller) ? nullptr : scheduler;
  }
  // Takes control if the environment asks for it. Null if not.
  static ControlledScheduler* instance();
  // For the child of a fork whose parent is not under control.
  static ControlledScheduler& takeControl(std::uint64_t seed);
  // For a process with one thread, which runs freely from now on. The programs that it executes do not.
  void giveUpControl();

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
  void noteSharedAccess(bool wrote) override;
  void awaitStall(bool hasNoRemedy = false) override;
  void onStall(std::function<void()> function, Nanoseconds patience) override;
  void watchForStalls() override {
    if (!std::exchange(usesRuntime_, true)) ++job_.run().runtimeUsers;
    watchdog_.ensureStarted();
  }
  Word stalledProcesses() const override { return job_.self().mustReport ? job_.run().reporters : 1; }
  Nanoseconds lastProgress() override { return pace().lastProgress; }
  Nanoseconds endOfNaps() override { return endOfNaps_; }
  std::vector<HostThread> threads() override;

  bool isUntouched() override {
    return nextNumber_ == 1 && !watchdog_.isStarted() && decider_.isUntouched() &&
           timers_.earliest() == kForever && job_.isAlone();
  }
  int forkWith(std::uint64_t seed, protocol::Strategy strategy) override;

  std::optional<std::uint32_t> holdStill() override {
    watchdog_.stop();
    job_.self().lease = 0;
    return tSelf != nullptr ? std::optional(tSelf->number) : std::nullopt;
  }

  // Starts another schedule in the same process.
  void reseed(std::uint64_t seed) { decider_.reseed(seed, protocol::Strategy::Random); }

  // For a wake-up where inControl() is null. The object's waiters are notified at the next switching point.
  // Async-signal-safe.
  static void notifyLater(const void* object) {
    if (gInstance == nullptr) return;
    gInstance->pendingWakes_.add(object);
    if (!gInstance->job_.hasTurn()) gInstance->job_.stir();
  }
  // A signal handler may not unlock, and no thread can be waiting for a lock that was taken and released
  // under the runtime lock. That leaves the threads that the scheduler does not know, other than a host
  // kernel's.
  static void notifyLaterOfUnlock(const void* lock) {
    if (tSelf == nullptr && gInstance != nullptr && !callerRunsHostKernels()) notifyLater(lock);
  }

  // As glibc does, waits until no thread waits on the condition. It is a switching point only if one does.
  void destroyCondition(const void* condition, Word caller);

  // From a signal handler, on a thread that does not hold the runtime lock.
  void giveWayIfSpinning(const ucontext_t& context);

  // For a handler of the program's, before it runs. True if the thread is parked, and will run it later.
  static bool defersSignal(const siginfo_t& info, const struct sigaction& action);
  static DeferredSignals& deferredSignals() { return tSelf->deferred; }

  const Job& job() const { return job_; }

  // As enter() and leave(), but no switching points.
  void lock();
  void unlock() { grantLease(); }

  // The rest are for the interposed functions, and need the runtime lock.

  // The switching point of a call on a descriptor or a child.
  void switchAtSharedCall();
  // Something has happened that a parked thread, in any process, may be waiting for.
  void announce();
  // The same for data that was sent or received. That counts as progress, unless the job is held up
  // elsewhere.
  void announceTransfer();
  // A wake-up of the waiters that a condition or a futex has in other processes.
  void wakeOtherProcesses(const void* object);
  std::uint32_t wakesByOtherProcesses(const void* object) {
    return job_.run().wakes.of(object) - ownWakes_.of(object);
  }
  // Before the C library starts a process.
  void expectChild();
  // After it has. 0 stands for the calling thread's newest child. With `runsFirst`, the child gets the turn,
  // which it needs if it has executed a program already.
  void adoptChild(pid_t child, bool runsFirst);
  // After a signal has been sent. 0 stands for every process.
  void awaitDelivery(pid_t process);

  void yield(Word caller);
  // As poll(), for a system call.
  void pollByCall(Word caller);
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
    bool awaitsRuntime = false;
    DeferredSignals deferred;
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

  // Uncontrolled threads that wait for other threads at this many checks in a row will not come back.
  static constexpr std::uint32_t kStuckChecksAtUncontrolled = 10;
  // HIP reads a queue's index twice in a row without waiting for anything.
  static constexpr std::uint32_t kPollsBeforeBackoff = 4;

  // controlled_scheduler.cpp: who runs next.
  void switchingPoint();
  void switchThreads(protocol::Decision::Kind kind);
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

  void beginEpoch();
  void endBackoffs();
  void endWait(Thread& thread);

  // controlled_job.cpp: other processes, and parked threads.
  Pace& pace() const { return job_.run().pace; }
  void attendToJob();
  void passTurn(Member& next, bool isReady);
  void awaitJobsTurn();
  void beginTurn();
  bool look();
  void publish(bool isReady);
  bool isHeldUp();

  // controlled_stalls.cpp: what happens when no task is ready.
  void idle();
  void jump(const JobOutlook& all, bool onlyPolling);
  bool idleInRealTime(const JobOutlook& all);
  void passRealTime(Nanoseconds length);
  void checkUncontrolledThreads();
  bool isPastUsersLimit(const JobOutlook& all) const;
  Nanoseconds patience() const;
  bool findsSharedMemory();
  bool awaitOutside(const JobOutlook& all);
  bool objectsToStall(const JobOutlook& all);
  void serveStallWaiter();
  [[noreturn]] void reportHang();
  void sampleLoop(Word caller);
  bool countsInLoop(const Thread& thread) const;
  bool givesExtraTime();
  bool letsSleepersCount();
  std::string doubtAboutHang() const;
  bool awaitSignals();
  bool interruptWaits();
  void stall(const JobOutlook& all);

  // controlled_threads.cpp: threads that begin, end, leave control and return.
  static void* runThread(void* thread);
  static void endThread(void* thread);
  void becomeCallingThread(Thread& thread);
  void arrive(Thread& thread);
  void admitArrivals();
  bool deliverPendingWakes();
  void takeOver(const std::string& systemCall);
  void loseControl(const std::string& why);
  void resetAfterFork();
  const Thread* waiterOn(const void* condition) const;
  std::optional<std::uint32_t> holderOf(const Wait& wait) const;

  static inline ControlledScheduler* gInstance = nullptr;
  [[gnu::tls_model("initial-exec")]] static inline thread_local Thread* tSelf = nullptr;

  Decider decider_;
  Job job_;
  Nanoseconds now_ = 0;
  Thread* holder_ = nullptr;
  ReadySet readyThreads_;
  ReadySet readyActors_;
  Timers timers_;
  std::vector<Thread*> backingOff_;
  std::vector<Thread*> parked_;
  std::unordered_map<const void*, std::vector<Thread*>> waiters_;
  std::unordered_multimap<const void*, std::uint32_t> holders_;

  std::unordered_map<pthread_t, std::unique_ptr<Thread>> threads_;
  std::vector<std::unique_ptr<Thread>> onlyInParent_;
  std::unique_ptr<Thread> lastEnded_;
  std::int32_t leavingTid_ = 0;
  std::uint32_t nextNumber_ = 0;
  pthread_key_t exitKey_{};

  Watchdog watchdog_{job_, [this](const std::string& systemCall) { takeOver(systemCall); }};
  std::uint32_t uncontrolled_ = 0;
  // Threads that want the turn and are in no ready set, as a list.
  std::atomic<Thread*> arrivals_{nullptr};
  PendingWakes pendingWakes_;
  std::atomic<bool> mustCatchUp_{false};

  // These three are as they were when this process got the turn.
  bool peersCouldRun_ = false;
  bool peersAreHeldUp_ = false;
  bool peersUseRuntime_ = false;
  bool usesRuntime_ = false;
  bool hadChild_ = false;
  bool isSharing_ =
      false;  // Since the last switching point, something was done that other processes can see.
  std::pair<std::uint64_t, bool> midwayInEpoch_{};
  WakeCounts ownWakes_;

  std::uint64_t epoch_ = 1;  // Counts progress.
  Nanoseconds endOfNaps_ = 0;
  std::uint32_t stuckChecks_ = 0;
  Word checkedAtTick_ = 0;
  bool mayHaveBeenAnswered_ = false;  // Since the last progress, as are the next three.
  std::optional<Nanoseconds> firstRealStall_;
  TimerAllowance timerAllowance_;
  Nanoseconds endOfExtraTime_ = 0;
  std::uint32_t threadWithExtraTime_ = 0;
  Word extraPolls_ = 0;
  std::uint32_t conditionDestroyers_ = 0;
  Thread* stallWaiter_ = nullptr;
  bool hasNoRemedy_ = false;  // The waiter has none, and this process has made no progress since it said so.
  std::function<void()> onStall_;
};

}  // namespace hsareplay::mock
