#include "mock_hsa/scheduler/shared_call.h"

#include <unistd.h>

namespace hsareplay::mock {

SharedCall::SharedCall(ControlledScheduler& scheduler, Word caller, Nanoseconds timeout)
    : scheduler_(scheduler), caller_(caller) {
  const QuietLock locked(scheduler);
  scheduler.switchAtSharedCall();
  if (timeout != kForever) deadline_ = scheduler.now() + timeout;
}

Nanoseconds SharedCall::timeLeft() const { return deadline_ - std::min(deadline_, scheduler_.now()); }

int SharedCall::await(Parking parking, Restart restart, const sigset_t* mask) {
  DeferredSignals& signals = ControlledScheduler::deferredSignals();
  const HostWait kind =
      parking.kind == Parking::Signal && deadline_ != kForever ? HostWait::Sleep : HostWait::Kernel;
  for (;; pthread_testcancel()) {
    bool isOver = false;
    sigset_t previous;
    {
      const QuietLock locked(scheduler_);
      signals.begin();
      if (mask != nullptr) pthread_sigmask(SIG_SETMASK, mask, &previous);
      if (!parking.isOver()) scheduler_.waitOn({kind, &parking, caller_, &parking}, deadline_);
      isOver = parking.isOver();
      if (mask != nullptr) pthread_sigmask(SIG_SETMASK, &previous, nullptr);
      signals.end();
    }
    const int error = errno;
    const DeferredSignals::Outcome outcome = signals.runHandlers();
    errno = error;
    if (isOver) return 0;
    if (outcome == DeferredSignals::Outcome::Interrupts ||
        (outcome == DeferredSignals::Outcome::Restarts && restart == Restart::Never))
      return EINTR;
    if (timeLeft() == 0) return ETIMEDOUT;
  }
}

int SharedCall::awaitDescriptor(const char* call, int descriptor, short events, Reach reach) {
  if (isReady(descriptor, events)) return 0;
  return await({descriptor == STDIN_FILENO ? Parking::Input : Parking::Descriptor, call,
                [=] { return isReady(descriptor, events); }, reach},
               deadline_ == kForever ? Restart::IfAsked : Restart::Never);
}

int SharedCall::awaitChild(idtype_t type, id_t id, int options) {
  // An error ends the wait too. The real call then reports it.
  const auto isOver = [=] {
    siginfo_t info{};
    return kernel::call(SYS_waitid, type, id, reinterpret_cast<long>(&info), options | WNOHANG | WNOWAIT) !=
               0 ||
           info.si_pid != 0;
  };
  if (isOver()) return 0;
  if ((options & WNOHANG) != 0) return notePoll(), 0;
  return await({Parking::Child, "wait4", isOver}, Restart::IfAsked);
}

int SharedCall::awaitChild(pid_t process, int options) {
  const pid_t group = process == 0 ? ::getpgrp() : -process;
  return awaitChild(process > 0     ? P_PID
                    : process == -1 ? P_ALL
                                    : P_PGID,
                    static_cast<id_t>(process > 0 ? process : group), options | WEXITED);
}

void SharedCall::notePoll() {
  const QuietLock locked(scheduler_);
  scheduler_.pollByCall(caller_);
}

void SharedCall::noteTransfer() {
  const QuietLock locked(scheduler_);
  scheduler_.announceTransfer();
  scheduler_.switchAtSharedCall();
}

const char* nameOfTransfer(Descriptor::Kind kind, bool isWrite) {
  switch (kind) {
    case Descriptor::Pipe: return isWrite ? "write on a pipe" : "read on a pipe";
    case Descriptor::Socket: return isWrite ? "write on a socket" : "read on a socket";
    default: return isWrite ? "write on an event descriptor" : "read on an event descriptor";
  }
}

}  // namespace hsareplay::mock
