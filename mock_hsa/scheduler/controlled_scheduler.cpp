#include "mock_hsa/scheduler/controlled_scheduler.h"

#include <algorithm>
#include <utility>

#include "protocol/run_file_header.h"

namespace hsareplay::mock {
namespace {

// HIP makes four calls, so eight points, in a launch of about a microsecond.
constexpr Nanoseconds kPointCost = 100;
constexpr Nanoseconds kStepCost = 10;

// Programs read the clock often without waiting for it: profilers thousands of times in a row, to correlate
// their clocks.
constexpr std::uint32_t kReadingsBeforeBackoff = 100'000;
constexpr std::uint32_t kLockingsBeforeCheck = 1000;
constexpr std::uint32_t kSameLockingsBeforeBackoff = 100'000;

constexpr Nanoseconds kShortestBackoff = 100;
constexpr Nanoseconds kLongestBackoff = 10'000'000;
// A backoff is twice as long every fourth time.
constexpr std::uint32_t kBackoffsToLongest = 4 * 17;

// A thread's sleeps and timeouts are work, however long they are, until it has had this many with no
// progress.
constexpr std::uint32_t kTimeoutsThatAreWork = 8;

// Finding a thread in a spin loop again takes milliseconds of real time, so it is left alone for long, and
// each finding counts as many jumps of the clock.
constexpr Nanoseconds kShortestSpinPause = 20'000;
constexpr std::uint32_t kSpinPauseDoublings = 20;
constexpr std::uint32_t kJumpsPerSpin = 200;

bool isCancellationPoint(HostWait kind) {
  return kind == HostWait::Condition || kind == HostWait::Semaphore || kind == HostWait::Join ||
         kind == HostWait::Sleep || kind == HostWait::Kernel;
}

}  // namespace

ControlledScheduler::ControlledScheduler(std::uint64_t seed)
    : decider_(seed), job_(protocol::scheduleOfThisProcess(), seed) {
  gInstance = this;
  pthread_key_create(&exitKey_, endThread);
  Thread& self = *(threads_[pthread_self()] = std::make_unique<Thread>());
  self.number = nextNumber_++;
  self.hasTurn = 1;
  holder_ = &self;
  becomeCallingThread(self);
  job_.self().takesSamples = true;
  awaitJobsTurn();
  isSharing_ = true;
  leave();
}

ControlledScheduler* ControlledScheduler::instance() {
  // Not a static with a guard: this first runs while the process has one thread, and guards are interposed.
  static bool decided = false;
  if (decided) return gInstance;
  decided = true;
  const protocol::ScheduleFile* schedule = protocol::scheduleOfThisProcess();
  return schedule != nullptr ? &takeControl(schedule->seed) : nullptr;
}

ControlledScheduler& ControlledScheduler::takeControl(std::uint64_t seed) {
  gAllocatorCode.locate();
  pthread_atfork(
      [] {
        if (gInstance == nullptr) return;
        gInstance->enter();
        gInstance->expectChild();
      },
      [] {
        if (gInstance == nullptr) return;
        gInstance->adoptChild(0, false);
        gInstance->leave();
      },
      [] {
        if (gInstance != nullptr) gInstance->resetAfterFork();
      });
  return *new ControlledScheduler(seed);
}

void ControlledScheduler::lock() {
  // The C library starts some threads by itself, as for a timer.
  Thread& self = tSelf != nullptr ? *tSelf : *new Thread;
  self.holdsRuntimeLock = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  ++self.entries;
  if (tSelf == nullptr) becomeCallingThread(self);
  if (self.lease == 0 || !watchdog_.handIn(self.lease)) arrive(self);
  if (!job_.hasTurn()) [[unlikely]]
    awaitJobsTurn();
}

void ControlledScheduler::enter(const void* object) {
  lock();
  Thread& self = *tSelf;
  self.object = object;
  switchingPoint();
  self.object = nullptr;
}

void ControlledScheduler::leave() {
  switchingPoint();
  grantLease();
}

void ControlledScheduler::grantLease() {
  Thread& self = *tSelf;
  job_.self().now.store(now_, std::memory_order_relaxed);
  self.lease =
      watchdog_.grant(self.tid, !readyThreads_.empty() || !readyActors_.empty() ||
                                    timers_.earliest() != kForever || uncontrolled_ > 0 || peersCouldRun_);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  self.holdsRuntimeLock = false;
}

void ControlledScheduler::catchUpSoon() {
  mustCatchUp_ = true;
  pendingWakes_.add(&mustCatchUp_);
}

void ControlledScheduler::fireTimers() {
  if (arrivals_.load(std::memory_order_relaxed) != nullptr) admitArrivals();
  if (!pendingWakes_.empty()) deliverPendingWakes();
  while (Task* due = timers_.takeDue(now_)) wake(*due);
}

void ControlledScheduler::switchingPoint() {
  now_ += kPointCost;
  if (!job_.isAlone() || !parked_.empty()) attendToJob();
  if (timers_.earliest() <= now_ || hasOutsideEvents()) fireTimers();
  Thread& self = *tSelf;
  const bool alone = threads_.size() == 1 && readyActors_.empty() && timers_.earliest() == kForever &&
                     !(usesRuntime_ && peersUseRuntime_);
  if (const Nanoseconds nap = alone ? 0 : decider_.nap(self)) {
    endOfNaps_ = std::max(endOfNaps_, now_ + nap);
    blockUntil(now_ + nap, TimerKind::Work);
  }
  switchThreads(protocol::Decision::Switch);
}

// A kind of decision of its own leaves the occasions of the other switching points as they would be without
// it.
void ControlledScheduler::switchAtSharedCall() {
  now_ += kPointCost;
  isSharing_ = true;
  attendToJob();
  fireTimers();
  switchThreads(protocol::Decision::Call);
}

inline void ControlledScheduler::switchThreads(protocol::Decision::Kind kind) {
  Thread& self = *tSelf;
  while (!readyThreads_.empty() || !readyActors_.empty()) {
    Task* next = decider_.next(self, kind, readyThreads_, readyActors_);
    if (next == nullptr) return;
    if (next->isActor()) {
      readyActors_.remove(*next);
      static_cast<Actor*>(next)->step();
      continue;
    }
    readyThreads_.remove(*next);
    readyThreads_.add(self);
    handOver(self, *static_cast<Thread*>(next));
    return awaitTurn(self);
  }
}

ControlledScheduler::Thread& ControlledScheduler::pickThread() {
  for (;;) {
    fireTimers();
    if (readyThreads_.empty() && readyActors_.empty()) {
      idle();
      continue;
    }
    Task& next = *decider_.next(*holder_, protocol::Decision::Pick, readyThreads_, readyActors_);
    (next.isActor() ? readyActors_ : readyThreads_).remove(next);
    if (!next.isActor()) return static_cast<Thread&>(next);
    static_cast<Actor&>(next).step();
    // Without this, a device that keeps itself busy would stop the clock.
    now_ += kStepCost;
  }
}

void ControlledScheduler::handOver(Thread& from, Thread& to) {
  holder_ = &to;
  decider_.noteHandOver(to, now_);
  from.hasTurn = 0;
  to.hasTurn = 1;
  kernel::futexWake(to.hasTurn);
}

void ControlledScheduler::awaitTurn(Thread& thread) {
  while (thread.hasTurn == 0) {
    if (kernel::call(SYS_futex, reinterpret_cast<long>(&thread.hasTurn), FUTEX_WAIT_PRIVATE, 0) == -EINTR)
      thread.wasSignalled = true;
  }
  // A thread gives its stack and its heap back after it has passed the turn on. Later addresses must not
  // depend on when.
  if (const std::int32_t leaving = std::exchange(gInstance->leavingTid_, 0)) {
    while (kernel::call(SYS_tgkill, ::getpid(), leaving, 0) == 0) kernel::call(SYS_sched_yield);
  }
}

void ControlledScheduler::catchUpWithProgress(Thread& thread) const {
  if (std::exchange(thread.epoch, epoch_) == epoch_) return;
  thread.polls = thread.backoffs = thread.timeouts = thread.readings = thread.lockings = thread.sameLockings =
      thread.loopSamples = 0;
  thread.hadExtraTime = false;
}

void ControlledScheduler::blockUntil(Nanoseconds deadline, TimerKind kind) {
  Thread& self = *tSelf;
  self.blocked = true;
  self.timed = deadline != kForever;
  if (self.timed) timers_.set(self, deadline, kind);
  if (Thread& next = pickThread(); &next != &self) {
    handOver(self, next);
    awaitTurn(self);
  }
}

void ControlledScheduler::block(Nanoseconds deadline) {
  Thread& self = *tSelf;
  catchUpWithProgress(self);
  if (self.wait.kind == HostWait::Sleep && self.timeouts >= kTimeoutsThatAreWork && self.backoffs == 0 &&
      self.loopSamples < kLoopSamples)
    sampleLoop(self.wait.caller);
  self.awaitsRuntime = self.wait.kind == HostWait::None && &self != stallWaiter_;
  blockUntil(deadline, self.timeouts < kTimeoutsThatAreWork ? TimerKind::Work : TimerKind::Poll);
  self.awaitsRuntime = false;
  if (now_ >= deadline) ++self.timeouts;
}

void ControlledScheduler::wake(Task& task) {
  timers_.clear(task);
  if (task.isActor()) {
    watchdog_.ensureStarted();
    readyActors_.add(task);
    return;
  }
  auto& thread = static_cast<Thread&>(task);
  if (std::exchange(thread.backingOff, false)) std::erase(backingOff_, &thread);
  if (std::exchange(thread.blocked, false)) readyThreads_.add(thread);
}

void ControlledScheduler::cancel(Actor& actor) {
  timers_.clear(actor);
  readyActors_.remove(actor);
}

void ControlledScheduler::progress() {
  pace().noteProgress(now_);
  hasNoRemedy_ = false;
  beginEpoch();
}

// After progress in any process.
void ControlledScheduler::beginEpoch() {
  ++epoch_;
  job_.self().seen.progress = pace().counts.progress;
  job_.self().stallsTaken = stuckChecks_ = 0;
  endOfExtraTime_ = 0;
  mayHaveBeenAnswered_ = false;
  firstRealStall_.reset();
  endBackoffs();
}

void ControlledScheduler::endBackoffs() {
  while (!backingOff_.empty()) wake(*backingOff_.back());
}

void ControlledScheduler::pollAfter(std::uint32_t tolerated, Word caller) {
  Thread& self = *tSelf;
  catchUpWithProgress(self);
  if (self.polls < tolerated) {
    ++self.polls;
    return;
  }
  self.polls = std::max(self.polls, 1U);
  if (now_ < endOfExtraTime_ && self.number == threadWithExtraTime_) {
    if (--extraPolls_ == 0) endOfExtraTime_ = now_;
    return;
  }
  if (self.backoffs == kBackoffsToLongest && self.loopSamples < kLoopSamples) sampleLoop(caller);
  backOff(TimerKind::Poll);
}

void ControlledScheduler::noteClockReading() {
  Thread& self = *tSelf;
  catchUpWithProgress(self);
  self.readings = std::min(self.readings + 1, kReadingsBeforeBackoff);
  if (self.readings == kReadingsBeforeBackoff && self.polls == 0 && self.timeouts == 0)
    backOff(TimerKind::Work);
}

bool ControlledScheduler::takesManyLocks() {
  catchUpWithProgress(*tSelf);
  return ++tSelf->lockings > kLockingsBeforeCheck;
}

void ControlledScheduler::noteLocking(std::uint64_t state) {
  Thread& self = *tSelf;
  self.sameLockings = std::ranges::count(self.lockingStates, state) > 0 ? self.sameLockings + 1 : 0;
  self.lockingStates.at(self.lockings % self.lockingStates.size()) = state;
  if (self.sameLockings >= kSameLockingsBeforeBackoff) pollAfter(0);
}

void ControlledScheduler::backOff(TimerKind kind) {
  Thread& self = *tSelf;
  const Nanoseconds length = std::min(kShortestBackoff << (self.backoffs / 4), kLongestBackoff);
  self.backoffs = std::min(self.backoffs + 1, kBackoffsToLongest);
  self.backingOff = true;
  backingOff_.push_back(&self);
  blockUntil(now_ + length, kind);
}

void ControlledScheduler::pollByCall(Word caller) {
  // It takes as long as this many polls of the runtime.
  constexpr Word kPollsPerCall = 30;
  if (extraPolls_ > kPollsPerCall) extraPolls_ -= kPollsPerCall;
  tSelf->wait = {HostWait::Yield, nullptr, caller};
  pollAfter(kPollsBeforeBackoff, caller);
  tSelf->wait = {};
}

void ControlledScheduler::yield(Word caller) {
  tSelf->wait = {HostWait::Yield, nullptr, caller};
  pollAfter(0, caller);
  tSelf->wait = {};
}

void ControlledScheduler::giveWayIfSpinning(const ucontext_t& context) {
  Thread& self = *tSelf;
  if (!self.spins.observe(context, self.entries)) return;
  // This is no switching point and takes no virtual time, because the number of samples before it varies.
  self.holdsRuntimeLock = true;
  if (!watchdog_.handIn(self.lease)) arrive(self);
  if (!job_.hasTurn()) awaitJobsTurn();
  self.wait = {HostWait::Spin, nullptr, static_cast<Word>(context.uc_mcontext.gregs[REG_RIP])};
  pace().jumps += kJumpsPerSpin;
  blockUntil(now_ + (kShortestSpinPause << std::min(self.spins.findings(), kSpinPauseDoublings)),
             TimerKind::Poll);
  self.wait = {};
  leave();
  self.spins.resume();
}

void ControlledScheduler::awaitStall(bool hasNoRemedy) {
  usesRuntime_ = true;
  hasNoRemedy_ = hasNoRemedy;
  stallWaiter_ = tSelf;
  block(kForever);
  stallWaiter_ = nullptr;
}

void ControlledScheduler::stopWaiting(Thread& thread) {
  const auto found = waiters_.find(thread.wait.object);
  std::erase(found->second, &thread);
  if (found->second.empty()) waiters_.erase(found);
}

void ControlledScheduler::endWait(Thread& thread) {
  stopWaiting(thread);
  thread.notified = true;
  wake(thread);
}

bool ControlledScheduler::waitOn(const Wait& wait, Nanoseconds deadline) {
  Thread& self = *tSelf;
  const auto isInterrupted = [&] {
    return isCancellationPoint(wait.kind) && std::exchange(self.interrupted, false);
  };
  self.wait = wait;
  self.notified = self.signalEndedWait = false;
  self.wasSignalled.store(false, std::memory_order_relaxed);
  waiters_[wait.object].push_back(&self);
  if (wait.parking != nullptr) parked_.push_back(&self);
  bool inTime = true;
  while (inTime && !self.notified && !isInterrupted() && self.deferred.empty()) {
    block(deadline);
    inTime = self.notified || now_ < deadline;
  }
  if (!self.notified) stopWaiting(self);
  if (wait.parking != nullptr) std::erase(parked_, &self);
  self.wait = {};
  if (conditionDestroyers_ > 0 && wait.kind == HostWait::Condition && !waiters_.contains(wait.object)) {
    for (const auto& [handle, thread] : threads_) {
      if (thread->destroys != wait.object) continue;
      thread->destroys = nullptr;
      wake(*thread);
    }
  }
  return inTime;
}

void ControlledScheduler::destroyCondition(const void* condition, Word caller) {
  Thread& self = *tSelf;
  lock();
  if (waiterOn(condition) != nullptr) {
    self.destroys = condition;
    self.wait = {HostWait::Futex, static_cast<const void*>(&self.destroys), caller};
    ++conditionDestroyers_;
    while (self.destroys != nullptr) block(kForever);
    --conditionDestroyers_;
    self.wait = {};
  }
  grantLease();
}

std::size_t ControlledScheduler::notify(const void* object, std::size_t count) {
  const auto found = waiters_.find(object);
  if (found == waiters_.end()) return 0;
  std::vector<Thread*>& waiting = found->second;
  std::size_t woken = 0;
  for (; woken < count && !waiting.empty(); ++woken) {
    std::swap(waiting[count < waiting.size() ? choose(waiting.size()) : waiting.size() - 1], waiting.back());
    waiting.back()->notified = true;
    wake(*waiting.back());
    waiting.pop_back();
  }
  if (waiting.empty()) waiters_.erase(found);
  return woken;
}

void ControlledScheduler::noteReleased(const void* object) {
  const auto [first, last] = holders_.equal_range(object);
  const auto own = std::find_if(first, last, [](const auto& entry) { return entry.second == tSelf->number; });
  if (first != last) holders_.erase(own != last ? own : first);
  notify(object);
}

}  // namespace hsareplay::mock
