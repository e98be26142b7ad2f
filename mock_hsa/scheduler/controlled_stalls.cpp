// What the controlled scheduler does when no task is ready: it lets time pass, or decides that the run has
// stalled.
#include <poll.h>
#include <unistd.h>

#include <cstdio>

#include "mock_hsa/scheduler/interposition.h"
#include "mock_hsa/scheduler/job/job_decider.h"
#include "mock_hsa/scheduler/job/turn_watch.h"
#include "os/process/signals_blocked.h"

namespace hsareplay::mock {
namespace {

// Pollers and periodic threads never let a run go quiet. It counts as stalled when they have had both this
// much time and this many turns, and have changed nothing. A program's own threads may sleep in a loop for a
// good while before they do anything with the runtime.
constexpr Nanoseconds kProgramStallTime = 60'000'000'000;
// Where there is no mock to say so.
constexpr Nanoseconds kStallTime = 10'000'000'000;
constexpr std::uint32_t kStallJumps = 2000;
// Loops that count their sleeps then get this much more, or as many jumps as take a second or two of real
// time.
constexpr Nanoseconds kLongestCounting = 3600 * kSecond;
constexpr std::uint32_t kMostJumpsOfCounting = 100'000;
// By default that makes 30 million polls, which take about four seconds of real time.
constexpr Nanoseconds kPatiencePerExtraPoll = 2000;

// For what happens outside the scheduler's control, in real time.
constexpr Nanoseconds kShortestRealWait = 100'000;
constexpr Nanoseconds kLongestRealWait = 10'000'000;
// How long a job that is beyond help waits for the outside all the same, as a free run would.
constexpr Nanoseconds kRealWaitForOutside = 10 * kSecond;

// A parked thread's wait can end unannounced, as by stdio's write to a pipe. It is looked at before the clock
// gets this far, or an eighth of the time without progress, beyond the last look.
constexpr Nanoseconds kLeastTimeBetweenLooks = 100'000;

constexpr int kHangStatus = 124;

}  // namespace

Nanoseconds ControlledScheduler::patience() const {
  return job_.state().patience != 0 ? job_.state().patience : kStallTime;
}

bool ControlledScheduler::isPastUsersLimit(const JobOutlook& all) const {
  return job_.state().patienceIsUsers && all.stallUse == StallUse::None &&
         pace().realTimeIdle >= patience() && all.earliestWork == kForever && !all.straysRun &&
         !job_.hasRunningStray();
}

void ControlledScheduler::sampleLoop(Word caller) {
  Thread& self = *tSelf;
  if (self.loopSamples++ == 0) self.loopStates = {};
  const Clocks clocks{epochOf(CLOCK_REALTIME) + now_, epochOf(CLOCK_MONOTONIC) + now_,
                      kFirstTimestamp + now_};
  const std::optional<Word> state = stateOfCaller(caller, clocks);
  self.loopStates.add(state ? *state ^ stateOfGlobals(clocks) : 1);
}

bool ControlledScheduler::countsInLoop(const Thread& thread) const {
  return thread.epoch == epoch_ && thread.loopSamples >= kLoopSamples &&
         thread.loopStates.distinct() >= kLoopSamples;
}

// A loop that counts its sleeps may be one that writes a checkpoint, and virtual time is cheap.
bool ControlledScheduler::letsSleepersCount() {
  if (job_.state().patienceIsUsers || pace().endOfCounting != 0 ||
      std::ranges::none_of(threads_, [&](const auto& entry) {
        return entry.second->backoffs == 0 && countsInLoop(*entry.second);
      }))
    return false;
  pace().endOfCounting = now_ + kLongestCounting;
  pace().jumps = kStallJumps;
  return true;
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
    if (thread->backoffs == 0 || !countsInLoop(*thread)) continue;
    ++loops;
    if (!thread->hadExtraTime && (next == nullptr || thread->number < next->number)) next = thread.get();
  }
  if (next == nullptr) return false;
  next->hadExtraTime = true;
  threadWithExtraTime_ = next->number;
  const auto suspects = std::ranges::count_if(
      job_.members(), [](const Member& one) { return one.pid != 0 && Job::isSuspect(one); });
  const Nanoseconds share = patience() / loops / std::max<Nanoseconds>(suspects, 1);
  endOfExtraTime_ = now_ + share;
  extraPolls_ = share / kPatiencePerExtraPoll + 1;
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

// Timers send their signals in real time. False if none is to be expected.
bool ControlledScheduler::awaitSignals() {
  const SignalsBlocked blocked;
  const Nanoseconds realTime = kernel::readClock(CLOCK_MONOTONIC);
  if (!firstRealStall_) timerAllowance_ = {};
  firstRealStall_ = firstRealStall_.value_or(realTime);
  const Nanoseconds waited = realTime - *firstRealStall_;
  if ((job_.state().patienceIsUsers && waited >= patience()) || !timerAllowance_.isLeft(realTime))
    return false;
  loseControl("every thread waited while a timer could still send a signal");
  const bool interrupts = timersInterruptWaits();
  const timespec wait = kernel::timespecOf(kLongestRealWait);
  if (::ppoll(nullptr, 0, &wait, &blocked.previous()) < 0 && interrupts && tSelf != nullptr)
    tSelf->wasSignalled = true;
  // The handler may have set a flag that a thread polls.
  pace().jumps = 0;
  announce();
  return true;
}

void ControlledScheduler::checkUncontrolledThreads() {
  if (uncontrolled_ == 0 || std::exchange(checkedAtTick_, pace().realTicks) == pace().realTicks) return;
  const bool allWaitForThreads = std::ranges::all_of(threads_, [](const auto& entry) {
    if (entry.second->uncontrolledCall.empty()) return true;
    const kernel::ThreadStatus status = kernel::statusOf(entry.second->tid);
    return status.waitsForThread() && !SharedMemory().contains(status.arguments[0]);
  });
  stuckChecks_ = allWaitForThreads ? stuckChecks_ + 1 : 0;
}

// The clock moves by the whole length or not at all, so a run in which nothing comes is still the seed's.
void ControlledScheduler::passRealTime(Nanoseconds length) {
  job_.self().isStirred = false;
  if (!hasOutsideEvents()) job_.sleep(length);
  ++pace().counts.events;
  if (hasOutsideEvents() || std::ranges::any_of(job_.members(), [](const Member& one) {
        return one.pid != 0 && !one.isAstray && one.isStirred;
      }))
    return;
  now_ += length;
  pace().realTimeIdle += length;
  ++pace().realTicks;
}

// Uncontrolled threads and other programs live in real time, so virtual time must not run away from them.
// False if nothing is to be expected of those.
bool ControlledScheduler::idleInRealTime(const JobOutlook& all) {
  // A replay is over, or has stalled, whatever its tools' threads may be reading.
  const bool isReplay = all.stallUse != StallUse::None;
  if (isReplay && (!all.hasStrays || pace().jumps >= kStuckChecksAtUncontrolled)) return false;
  const Nanoseconds length = all.earliest - now_;
  // Ranks have listening sockets and named semaphores for each other, so those do not keep a hang open for
  // ever.
  const bool hasWaitedEnough = job_.run().runtimeUsers > 1 && !all.readsInput &&
                               !job_.state().patienceIsUsers && pace().realTimeIdle >= kRealWaitForOutside;
  const bool mayHear = all.mayHear && !all.isBeyondHelp && !hasWaitedEnough && length >= kShortestRealWait;
  if ((!all.needsRealTime && !mayHear) || isPastUsersLimit(all)) return false;
  passRealTime(std::min(length, kLongestRealWait));
  pace().jumps += isReplay ? 1 : 0;
  return true;
}

void ControlledScheduler::idle() {
  if (!job_.hasTurn()) return awaitJobsTurn();
  Member& self = job_.self();
  const Nanoseconds stuckFor = now_ - std::min(now_, pace().lastProgress);
  publish(false);
  JobOutlook all = job_.outlook();
  const Nanoseconds ahead = all.earliest - std::min(all.earliest, now_);
  const Nanoseconds betweenLooks = std::max(kLeastTimeBetweenLooks, stuckFor / 8);
  const Nanoseconds staleAfter = std::max<Nanoseconds>(betweenLooks - std::min(betweenLooks, ahead), 1);
  if (job_.canRun(self, now_, staleAfter)) return beginTurn();
  if (Member* next = job_.isAlone() ? nullptr : pickNextProcess(job_, decider_, now_, staleAfter))
    return passTurn(*next, false);

  const bool quiet = all.earliest == kForever;
  if (all.mayHear || quiet || stuckFor >= kRealWaitForOutside) {
    self.outlook.isHeldUp = isHeldUp();
    all = job_.outlook();
  }
  if (all.hasDeadEnd && stuckFor >= kRealWaitForOutside && all.stallUse == StallUse::None) return stall(all);
  if (idleInRealTime(all)) return;
  const bool isCounting = now_ < pace().endOfCounting && pace().jumps < kMostJumpsOfCounting;
  const bool onlyPolling = stuckFor >= patience() && pace().jumps >= kStallJumps && !isCounting;
  if (quiet || (onlyPolling && all.earliestWork == kForever)) return stall(all);
  jump(all, onlyPolling);
}

void ControlledScheduler::jump(const JobOutlook& all, bool onlyPolling) {
  pace().jumps = onlyPolling || all.earliestIsWork ? 0 : pace().jumps + 1;
  now_ = onlyPolling ? all.earliestWork : all.earliest;
}

// Reading the process's mappings takes long, so it is left until a stall. Returns whether anything was
// learnt.
bool ControlledScheduler::findsSharedMemory() {
  std::optional<SharedMemory> shared;
  bool found = false;
  for (const Thread* thread : parked_) {
    Parking& parking = *thread->wait.parking;
    if (parking.kind != Parking::AnyMemory && parking.kind != Parking::SharedMemory) continue;
    if (!shared) shared.emplace();
    const Word object = toWord(thread->wait.object);
    if (!shared->contains(object)) continue;
    const Reach reach = shared->isNamed(object) ? Reach::Perhaps : Reach::Job;
    found = std::exchange(parking.kind, Parking::SharedMemory) != Parking::SharedMemory || found;
    found = std::exchange(parking.reach, reach) != reach || found;
  }
  if (found) look();
  return found;
}

bool ControlledScheduler::awaitOutside(const JobOutlook& all) {
  mayHaveBeenAnswered_ = all.mayHear && Job::isSuspect(job_.self()) && !job_.self().outlook.isSealed();
  if (!mayHaveBeenAnswered_ ||
      pace().realTimeIdle >= (job_.state().patienceIsUsers ? patience() : kRealWaitForOutside))
    return false;
  passRealTime(kLongestRealWait);
  return true;
}

bool ControlledScheduler::objectsToStall(const JobOutlook& all) {
  if (look() || findsSharedMemory()) return true;
  if (all.stallUse != StallUse::None) return false;
  if (timers_.earliest() != kForever && (givesExtraTime() || letsSleepersCount()))
    return jump(all, false), true;
  // A signal handler, or a thread that the scheduler does not know, may be about to end the stall.
  awaitSleepOfThreads(::getpid());
  if ((!pendingWakes_.empty() && deliverPendingWakes()) || arrivals_ != nullptr || interruptWaits())
    return true;
  // A launcher's distant timer, such as that of `timeout`, would only end the job.
  const bool timersCount =
      Job::isSuspect(job_.self()) ||
      (!all.isBeyondHelp && (firstRealStall_ || aTimerExpiresWithin(kRealWaitForOutside)));
  if (timersCount && awaitSignals()) return true;
  return awaitOutside(all);
}

// Each process in turn may object. The last one to agree has the hang reported.
void ControlledScheduler::stall(const JobOutlook& all) {
  const Word moment = now_ + pace().counts.events + 1;
  if (job_.self().agreedToStall != moment && objectsToStall(all)) return;
  job_.self().agreedToStall = moment;
  job_.self().hasDoubt = !doubtAboutHang().empty();
  for (Member& member : job_.members()) {
    if (member.pid != 0 && !member.isAstray && member.agreedToStall != moment) return passTurn(member, false);
  }
  if (all.stallUse != StallUse::None) return serveStallWaiter();
  pace().now = now_;
  job_.haveHangReported();
  beginTurn();
}

void ControlledScheduler::serveStallWaiter() {
  const auto rankOf = [](const Member& one) {
    return std::tuple(one.pid == 0 || one.isAstray || one.outlook.stallUse == StallUse::None,
                      one.outlook.stallUse, one.stallsTaken);
  };
  Member& served = *std::ranges::min_element(job_.members(), {}, rankOf);
  ++served.stallsTaken;
  served.takesStall = true;
  pace().jumps = 0;
  if (&served != &job_.self()) return passTurn(served, false);
  beginTurn();
}

std::string ControlledScheduler::doubtAboutHang() const {
  std::optional<std::uint32_t> counter =
      endOfExtraTime_ != 0 ? std::optional(threadWithExtraTime_) : std::nullopt;
  bool sleeps = false;
  for (const auto& [handle, thread] : threads_) {
    if (countsInLoop(*thread)) counter = std::min(counter.value_or(thread->number), thread->number);
    sleeps = sleeps || (thread->number == 0 && thread->wait.kind == HostWait::Sleep);
  }
  if (counter)
    return "the loop of thread " + std::to_string(*counter) +
           " does not come back to the same state. If it would give up later";
  if (sleeps && job_.run().runtimeUsers > 1)
    return "thread 0 sleeps in a loop. If it would leave that loop later";
  return mayHaveBeenAnswered_
             ? "a process of the command waits for something that another program or a terminal could "
               "still send. If that would end the hang"
             : "";
}

void ControlledScheduler::reportHang() {
  std::string doubt = doubtAboutHang();
  if (doubt.empty() && !job_.self().outlook.isSealed() &&
      std::ranges::any_of(job_.members(), [](const Member& one) { return one.pid != 0 && one.hasDoubt; }))
    doubt = "another process of the command is in a loop. If it would leave that loop later";
  if (!doubt.empty() && !job_.state().patienceIsUsers)
    doubt_ = "the hang is inferred: " + doubt + ", allow more time with --hang-timeout";
  if (onStall_) onStall_();
  static_cast<void>(std::fputs("hsareplay: no thread can go on, and the device has nothing to do\n", stderr));
  ::_exit(kHangStatus);
}

void ControlledScheduler::onStall(std::function<void()> function, Nanoseconds patience) {
  onStall_ = std::move(function);
  job_.state().patience = patience != 0 ? patience : kProgramStallTime;
  job_.state().patienceIsUsers = patience != 0;
  watchdog_.limitSleeps(patience);
}

}  // namespace hsareplay::mock
