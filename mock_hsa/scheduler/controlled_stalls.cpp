// What the controlled scheduler does when no task is ready: it lets time pass, or decides that the run has
// stalled.
#include <poll.h>
#include <unistd.h>

#include <cstdio>

#include "mock_hsa/scheduler/interposition.h"
#include "os/process/signals_blocked.h"

namespace hsareplay::mock {
namespace {

// Pollers and periodic threads never let a run go quiet. It counts as stalled when they have had both this
// much time and this many turns, and have changed nothing. A program's own threads may sleep in a loop for a
// good while before they do anything with the runtime.
constexpr Nanoseconds kProgramStallTime = 60'000'000'000;
constexpr std::uint32_t kStallJumps = 2000;
// By default that makes 30 million polls, which take about four seconds of real time.
constexpr Nanoseconds kPatiencePerExtraPoll = 2000;

// For what happens outside the scheduler's control, in real time.
constexpr Nanoseconds kShortestRealWait = 100'000;
constexpr Nanoseconds kLongestRealWait = 10'000'000;
constexpr std::uint32_t kStuckChecksAtUncontrolled = 10;
constexpr Nanoseconds kRealWaitForChildsSignal = 10 * kSecond;

constexpr int kHangStatus = 124;

}  // namespace

// A child process that hangs reports that itself, with the cause.
bool ControlledScheduler::isPastUsersLimit() const {
  if (!patienceIsUsers_ || stallWaiter_ != nullptr || realTimeIdle_ < patience_ || timers_.haveWork())
    return false;
  return std::ranges::all_of(threads_, [](const auto& entry) {
    if (entry.second->uncontrolledCall.empty()) return true;
    const kernel::ThreadStatus status = kernel::statusOf(entry.second->tid);
    return status.sleeps && status.call != SYS_wait4 && status.call != SYS_waitid;
  });
}

void ControlledScheduler::sampleLoop(Word caller) {
  Thread& self = *tSelf;
  if (self.loopSamples++ == 0) self.loopStates = {};
  const Clocks clocks{epochOf(CLOCK_REALTIME) + now_, epochOf(CLOCK_MONOTONIC) + now_,
                      kFirstTimestamp + now_};
  const std::optional<Word> state = stateOfCaller(caller, clocks);
  self.loopStates.add(state ? *state ^ stateOfGlobals(clocks) : 1);
}

// Backing off makes a few thousand polls last a minute, which says nothing about a loop that counts them and
// will give up. So before a stall, each such loop in turn polls at its true speed, for its share of the
// patience.
bool ControlledScheduler::givesExtraTime() {
  if (stallWaiter_ != nullptr) return false;
  if (now_ < endOfExtraTime_) return true;
  Thread* next = nullptr;
  Nanoseconds loops = 0;
  for (const auto& [handle, thread] : threads_) {
    if (thread->epoch != epoch_ || thread->loopSamples < kLoopSamples ||
        thread->loopStates.distinct() < kLoopSamples)
      continue;
    ++loops;
    if (!thread->hadExtraTime && (next == nullptr || thread->number < next->number)) next = thread.get();
  }
  if (next == nullptr) return false;
  next->hadExtraTime = true;
  threadWithExtraTime_ = next->number;
  endOfExtraTime_ = now_ + patience_ / loops;
  extraPolls_ = patience_ / loops / kPatiencePerExtraPoll + 1;
  return true;
}

// A signal ends a wait only when nothing else would, so that a profiler's signals do not change the schedule.
bool ControlledScheduler::interruptWaits() {
  bool interrupted = false;
  for (const auto& [handle, thread] : threads_) {
    const HostWait kind = thread->wait.kind;
    if (!thread->wasSignalled.exchange(false) || (kind != HostWait::Semaphore && kind != HostWait::Futex))
      continue;
    thread->signalEndedWait = true;
    interrupted = notify(thread->wait.object) > 0 || interrupted;
  }
  if (interrupted) loseControl("a signal interrupted a wait");
  return interrupted;
}

// Timers and child processes send their signals in real time. False if none is to be expected.
bool ControlledScheduler::awaitSignals() {
  const SignalsBlocked blocked;
  const Nanoseconds realTime = kernel::readClock(CLOCK_MONOTONIC);
  if (!firstRealStall_) timerAllowance_ = {};
  firstRealStall_ = firstRealStall_.value_or(realTime);
  const Nanoseconds waited = realTime - *firstRealStall_;
  if (patienceIsUsers_ && waited >= patience_) return false;
  if (!timerAllowance_.isLeft(realTime) &&
      (waited >= kRealWaitForChildsSignal || !hasLivingChildren() || !expectsSignal()))
    return false;
  loseControl("every thread waited while a timer or a child process could still send a signal");
  const bool interrupts = timersInterruptWaits();
  const timespec wait = kernel::timespecOf(kLongestRealWait);
  if (::ppoll(nullptr, 0, &wait, &blocked.previous()) < 0 && interrupts && tSelf != nullptr)
    tSelf->wasSignalled = true;
  // The handler may have set a flag that a thread polls.
  jumpsSinceProgress_ = 0;
  return true;
}

// Uncontrolled threads and child processes live in real time, so virtual time must not run away from
// them. False if nothing is to be expected of either.
bool ControlledScheduler::idleInRealTime() {
  if (isPastUsersLimit()) return false;
  const std::uint32_t arrivals = arrivalCount_;
  const Nanoseconds length = timers_.earliest() - now_;
  const bool stuck = uncontrolled_ == 0 || stuckChecks_ >= kStuckChecksAtUncontrolled;
  if (stuck && (length < kShortestRealWait || timers_.earliest() == kForever || !hasLivingChildren()))
    return false;
  const timespec wait = kernel::timespecOf(std::min(length, kLongestRealWait));
  if (!hasOutsideEvents()) kernel::futexWait(arrivalCount_, arrivals, &wait);
  if (hasOutsideEvents()) return true;
  now_ += std::min(length, kLongestRealWait);
  realTimeIdle_ += std::min(length, kLongestRealWait);
  const bool allWaitForThreads = std::ranges::all_of(threads_, [](const auto& entry) {
    if (entry.second->uncontrolledCall.empty()) return true;
    const kernel::ThreadStatus status = kernel::statusOf(entry.second->tid);
    return status.waitsForThread() && !SharedMemory().contains(status.arguments[0]);
  });
  stuckChecks_ = allWaitForThreads ? stuckChecks_ + 1 : 0;
  return true;
}

void ControlledScheduler::idle() {
  // A replay is over, or has stalled, whatever its tools' threads may be reading.
  const bool quiet = timers_.earliest() == kForever;
  if ((stallWaiter_ == nullptr || (uncontrolled_ > 0 && jumpsSinceProgress_ < kStuckChecksAtUncontrolled)) &&
      idleInRealTime()) {
    jumpsSinceProgress_ += stallWaiter_ != nullptr ? 1 : 0;
    return;
  }
  const bool onlyPolling = now_ - lastProgress_ >= patience_ && jumpsSinceProgress_ >= kStallJumps &&
                           (quiet || timers_.haveWork() || !givesExtraTime());
  if (quiet || (onlyPolling && !timers_.haveWork())) return stall();
  jumpsSinceProgress_ = onlyPolling || timers_.earliestIsWork() ? 0 : jumpsSinceProgress_ + 1;
  now_ = onlyPolling ? timers_.earliestWork() : timers_.earliest();
}

void ControlledScheduler::stall() {
  if (stallWaiter_ != nullptr) {
    wake(*stallWaiter_);
    jumpsSinceProgress_ = 0;
    return;
  }
  awaitRunnableThreads();
  if (!pendingWakes_.empty() && deliverPendingWakes()) return;
  if (arrivals_ != nullptr || interruptWaits() || awaitSignals()) return;
  if (endOfExtraTime_ != 0 && !patienceIsUsers_) {
    doubt_ = "the hang is inferred: the loop of thread " + std::to_string(threadWithExtraTime_) +
             " does not come back to the same state. If it would give up later, allow more time with "
             "--hang-timeout";
  }
  if (onStall_) onStall_();
  static_cast<void>(std::fputs("hsareplay: no thread can go on, and the device has nothing to do\n", stderr));
  ::_exit(kHangStatus);
}

void ControlledScheduler::onStall(std::function<void()> function, Nanoseconds patience) {
  onStall_ = std::move(function);
  patience_ = patience != 0 ? patience : kProgramStallTime;
  patienceIsUsers_ = patience != 0;
  watchdog_.limitSleeps(patience);
}

}  // namespace hsareplay::mock
