// The controlled scheduler among the other processes of its command, and its parked threads.
#include <unistd.h>

#include "mock_hsa/scheduler/interposition.h"
#include "mock_hsa/scheduler/job/job_decider.h"

namespace hsareplay::mock {
namespace {

// A thread that keeps busy must not starve a parked one whose wait has ended unannounced.
constexpr Nanoseconds kLongestTimeWithoutLook = 1'000'000;

}  // namespace

void ControlledScheduler::attendToJob() {
  if (!parked_.empty() && now_ - job_.self().lookedAt >= kLongestTimeWithoutLook) look();
  const bool isSharing = std::exchange(isSharing_, false);
  if (job_.isAlone()) return;
  if (!job_.hasTurn()) return awaitJobsTurn();
  if (Member* next = switchProcess(job_, decider_, now_, kLongestTimeWithoutLook, isSharing))
    passTurn(*next, true);
}

void ControlledScheduler::passTurn(Member& next, bool isReady) {
  publish(isReady);
  job_.self().outlook.isHeldUp = isHeldUp();
  pace().now = now_;
  job_.passTo(next);
  beginTurn();
}

void ControlledScheduler::awaitJobsTurn() {
  job_.awaitTurn();
  beginTurn();
}

void ControlledScheduler::beginTurn() {
  Member& self = job_.self();
  now_ = std::max(now_, pace().now);
  if (self.mustReport) reportHang();
  self.isStirred = false;
  if (self.seen.progress != pace().counts.progress) beginEpoch();
  if (self.seen.events != pace().counts.events) endBackoffs();
  if (std::exchange(self.seen.signalWrites, pace().counts.signalWrites) != pace().counts.signalWrites &&
      onPeersWrite)
    onPeersWrite();
  if (std::exchange(self.takesStall, false) && stallWaiter_ != nullptr) wake(*stallWaiter_);
  look();
  checkUncontrolledThreads();

  bool peersListen = peersCouldRun_ = peersAreHeldUp_ = peersUseRuntime_ = false;
  for (const Member& peer : job_.members()) {
    if (peer.pid == 0 || &peer == &self) continue;
    peersCouldRun_ = peersCouldRun_ || job_.canRun(peer, kForever - 1);
    peersAreHeldUp_ = peersAreHeldUp_ || peer.outlook.isHeldUp;
    peersUseRuntime_ = peersUseRuntime_ || peer.outlook.usesRuntime;
    peersListen = peersListen || peer.outlook.listens || peer.outlook.sharesSignals;
  }
  watchdog_.setPeersListen(peersListen);
  self.takesSamples = watchdog_.isStarted() || job_.isAlone() || SpinDetector::installHandler();
}

// Returns whether a thread was woken.
bool ControlledScheduler::look() {
  job_.self().seen.events = pace().counts.events;
  job_.self().lookedAt = now_;
  bool woke = false;
  for (Thread* thread : parked_) {
    if (thread->notified || (thread->deferred.empty() && !thread->wait.parking->isOver())) continue;
    endWait(*thread);
    woke = true;
  }
  return woke;
}

// Whether the process is held up takes longer to find out, and is published only where it matters.
void ControlledScheduler::publish(bool isReady) {
  Member& self = job_.self();
  Outlook outlook{
      .earliest = timers_.earliest(),
      .earliestWork = timers_.haveWork() ? timers_.earliestWork() : kForever,
      .earliestIsWork = timers_.earliestIsWork(),
      .isReady = isReady,
      .looks = !parked_.empty() || uncontrolled_ > 0,
      .backsOff = !backingOff_.empty(),
      .sharesSignals = onPeersWrite != nullptr,
      .needsRealTime = uncontrolled_ > 0 && stuckChecks_ < kStuckChecksAtUncontrolled,
      .hasStrays = uncontrolled_ > 0,
      .mayHear = hadChild_ && (self.children == 0 || self.outsideChild != 0) && hasLivingChildren(),
      .usesRuntime = usesRuntime_,
      .stallUse = stallWaiter_ == nullptr ? StallUse::None
                  : hasNoRemedy_          ? StallUse::Verdict
                                          : StallUse::Remedy};
  for (const Thread* thread : parked_) {
    const Parking& parking = *thread->wait.parking;
    outlook.listens = outlook.listens || parking.kind == Parking::Descriptor ||
                      parking.kind == Parking::Input || parking.kind == Parking::SharedMemory;
    outlook.readsInput = outlook.readsInput || (usesRuntime_ && parking.kind == Parking::Input);
    outlook.awaitsChild = outlook.awaitsChild || parking.kind == Parking::Child;
    outlook.mayHear = outlook.mayHear || parking.reach != Reach::Job;
    outlook.needsRealTime = outlook.needsRealTime || parking.reach == Reach::Timer;
  }
  outlook.straysRun =
      uncontrolled_ > 0 && std::ranges::any_of(threads_, [](const auto& entry) {
        return !entry.second->uncontrolledCall.empty() && !kernel::statusOf(entry.second->tid).sleeps;
      });
  self.outlook = outlook;
}

bool ControlledScheduler::isHeldUp() {
  // Work that is finished is progress, so the answer can only change from no to yes within an epoch.
  if (midwayInEpoch_ != std::pair(epoch_, true)) midwayInEpoch_ = {epoch_, isMidway && isMidway()};
  return midwayInEpoch_.second || std::ranges::any_of(threads_, [](const auto& entry) {
           const Thread& thread = *entry.second;
           return thread.blocked &&
                  (thread.wait.kind == HostWait::Mutex || (thread.number == 0 && thread.awaitsRuntime));
         });
}

void ControlledScheduler::announce() {
  ++pace().counts.events;
  isSharing_ = true;
  peersCouldRun_ = peersCouldRun_ || watchdog_.peersListen();
  look();
}

void ControlledScheduler::announceTransfer() {
  announce();
  if (peersAreHeldUp_ || isHeldUp()) return endBackoffs();
  progress();
}

void ControlledScheduler::wakeOtherProcesses(const void* object) {
  if (job_.isAlone()) return;
  ++job_.run().wakes.of(object);
  ++ownWakes_.of(object);
  announce();
}

void ControlledScheduler::noteSharedAccess(bool wrote) {
  isSharing_ = true;
  if (!wrote) return;
  job_.self().seen.signalWrites = ++pace().counts.signalWrites;
  peersCouldRun_ = peersCouldRun_ || watchdog_.peersListen();
}

void ControlledScheduler::expectChild() {
  hadChild_ = true;
  job_.self().takesSamples = SpinDetector::installHandler();
}

void ControlledScheduler::adoptChild(pid_t child, bool runsFirst) {
  hadChild_ = true;
  Member* member = child != 0 ? job_.adopt(child) : job_.adoptNewestChild();
  if (member == nullptr) return;
  peersCouldRun_ = isSharing_ = true;
  if (runsFirst) passTurn(*member, true);
}

void ControlledScheduler::awaitDelivery(pid_t process) {
  if (job_.isAlone() && parked_.empty()) return;
  pace().now = now_;
  job_.settle(process);
  beginTurn();
}

bool ControlledScheduler::defersSignal(const siginfo_t& info, const struct sigaction& action) {
  if (gInstance == nullptr) return false;
  const Job& job = gInstance->job_;
  if (tSelf != nullptr && (action.sa_flags & SA_RESTART) == 0) tSelf->wasSignalled = true;
  const bool isDeferred = tSelf != nullptr && tSelf->deferred.add(info, action);
  const bool hasSender = info.si_signo == SIGCHLD || info.si_code == SI_USER || info.si_code == SI_TKILL ||
                         info.si_code == SI_QUEUE;
  if (isDeferred && !(hasSender && job.wasMember(info.si_pid)))
    job.loseControl("a timer or another program sent a signal to a thread that was waiting");
  job.stir();
  return isDeferred;
}

}  // namespace hsareplay::mock
