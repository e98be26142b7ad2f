// POSIX signals between a job's processes: sending them, waiting for them, and the handlers that interrupt a
// parked call.
#include <unistd.h>

#include "mock_hsa/scheduler/shared_call.h"
#include "mock_hsa/scheduler/stalls/own_proc_files.h"

using namespace hsareplay;
using namespace hsareplay::mock;

// NOLINTNEXTLINE(readability-identifier-naming): what `signal` becomes in strict ISO C.
extern "C" sighandler_t __sysv_signal(int, sighandler_t) noexcept;

namespace {

// What the program has installed, where the kernel has onProgramsSignal.
std::array<struct sigaction, NSIG> gProgramsActions{};

// A fault's handler needs the true context, and a profiler's signals must not change the schedule.
bool isWrapped(int number) {
  constexpr std::array kLeft{SIGSEGV, SIGBUS, SIGILL,  SIGFPE,    SIGABRT,
                             SIGTRAP, SIGSYS, SIGPROF, SIGVTALRM, SpinDetector::kSignal};
  return number > 0 && number < NSIG && std::ranges::count(kLeft, number) == 0;
}

void onProgramsSignal(int number, siginfo_t* info, void* context) {
  const struct sigaction action = gProgramsActions.at(static_cast<std::size_t>(number));
  if (!ControlledScheduler::defersSignal(*info, action)) callHandler(action, info, context);
}

int setAction(int number, const struct sigaction* action, struct sigaction* previous) {
  if (!isWrapped(number)) return HSAREPLAY_REAL(sigaction)(number, action, previous);
  struct sigaction& programs = gProgramsActions.at(static_cast<std::size_t>(number));
  const struct sigaction programsBefore = programs;
  struct sigaction wrapper{};
  if (action != nullptr && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
      action->sa_sigaction != onProgramsSignal) {
    wrapper = programs = *action;
    wrapper.sa_sigaction = onProgramsSignal;
    wrapper.sa_flags |= SA_SIGINFO;
    action = &wrapper;
  }
  if (HSAREPLAY_REAL(sigaction)(number, action, previous) != 0) return -1;
  if (previous != nullptr && previous->sa_sigaction == onProgramsSignal) {
    previous->sa_handler = programsBefore.sa_handler;
    previous->sa_flags = (previous->sa_flags & ~SA_SIGINFO) | (programsBefore.sa_flags & SA_SIGINFO);
  }
  return 0;
}

sighandler_t setHandler(sighandler_t (*real)(int, sighandler_t), int number, sighandler_t handler) {
  if (!isWrapped(number)) return real(number, handler);
  struct sigaction before{};
  struct sigaction after{};
  if (setAction(number, nullptr, &before) != 0 || real(number, handler) == SIG_ERR ||
      setAction(number, nullptr, &after) != 0 || setAction(number, &after, nullptr) != 0)
    return SIG_ERR;
  return before.sa_handler;
}

// Returns `result`.
int afterSending(pid_t process, int number, int result) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr || number == 0 || result != 0) return result;
  const QuietLock locked(*scheduler);
  scheduler->awaitDelivery(std::max(process, 0));
  return result;
}

// A process that has children most likely waits for one of those.
Parking parkingForSignal(const ControlledScheduler& scheduler, const char* call,
                         std::function<bool()> isOver) {
  if (scheduler.job().self().children > 0) return {Parking::Child, call, std::move(isOver)};
  return {Parking::Signal, call, std::move(isOver), Reach::Perhaps};
}

int suspend(ControlledScheduler& scheduler, Word caller, const sigset_t* mask) {
  return asResult(SharedCall(scheduler, caller)
                      .await(parkingForSignal(scheduler, "pause", [] { return false; }),
                             SharedCall::Restart::Never, mask));
}

// Only /proc shows one thread what is pending for another.
bool isPendingFor(std::int32_t tid, const sigset_t& wanted) {
  const std::string status = readOwnProcFile("task/" + std::to_string(tid) + "/status");
  Word pending = 0;
  for (const std::string_view field : {"\nSigPnd:", "\nShdPnd:"}) {
    if (const std::size_t at = status.find(field); at != std::string::npos)
      pending |= std::strtoull(&status[at + field.size()], nullptr, 16);
  }
  return (pending & wanted.__val[0]) != 0;
}

int takeSignal(Word caller, const sigset_t* wanted, siginfo_t* info, const timespec* timeout) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(caller);
  if (scheduler == nullptr || (timeout != nullptr && (!isValid(*timeout) || timeout->tv_sec < 0)))
    return HSAREPLAY_REAL(sigtimedwait)(wanted, info, timeout);
  SharedCall call(*scheduler, caller, timeout != nullptr ? nanosecondsOf(*timeout) : kForever);
  const auto isPending = [tid = kernel::threadId(), wanted] { return isPendingFor(tid, *wanted); };
  if (call.timeLeft() == 0) {
    call.notePoll();
  } else if (call.await(parkingForSignal(*scheduler, "sigwait", isPending), SharedCall::Restart::Never) ==
             EINTR) {
    return asResult(EINTR);
  }
  const timespec noTime{};
  return HSAREPLAY_REAL(sigtimedwait)(wanted, info, &noTime);
}

}  // namespace

HSAREPLAY_INTERPOSE int sigaction(int number, const struct sigaction* action,
                                  struct sigaction* previous) noexcept {
  return setAction(number, action, previous);
}

HSAREPLAY_INTERPOSE sighandler_t signal(int number, sighandler_t handler) noexcept {
  return setHandler(HSAREPLAY_REAL(signal), number, handler);
}

// NOLINTNEXTLINE(readability-identifier-naming): see above.
HSAREPLAY_INTERPOSE sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return setHandler(HSAREPLAY_REAL(__sysv_signal), number, handler);
}

HSAREPLAY_INTERPOSE int kill(pid_t process, int number) noexcept {
  return afterSending(process, number, HSAREPLAY_REAL(kill)(process, number));
}

HSAREPLAY_INTERPOSE int killpg(pid_t group, int number) noexcept {
  return afterSending(0, number, HSAREPLAY_REAL(killpg)(group, number));
}

HSAREPLAY_INTERPOSE int sigqueue(pid_t process, int number, const sigval value) noexcept {
  return afterSending(process, number, HSAREPLAY_REAL(sigqueue)(process, number, value));
}

HSAREPLAY_INTERPOSE int pthread_kill(pthread_t thread, int number) noexcept {
  return afterSending(::getpid(), number, HSAREPLAY_REAL(pthread_kill)(thread, number));
}

HSAREPLAY_INTERPOSE int pause() {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  return scheduler != nullptr ? suspend(*scheduler, HSAREPLAY_CALLER, nullptr) : HSAREPLAY_REAL(pause)();
}

HSAREPLAY_INTERPOSE int sigsuspend(const sigset_t* mask) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  return scheduler != nullptr ? suspend(*scheduler, HSAREPLAY_CALLER, mask)
                              : HSAREPLAY_REAL(sigsuspend)(mask);
}

HSAREPLAY_INTERPOSE int sigtimedwait(const sigset_t* wanted, siginfo_t* info, const timespec* timeout) {
  return takeSignal(HSAREPLAY_CALLER, wanted, info, timeout);
}

HSAREPLAY_INTERPOSE int sigwaitinfo(const sigset_t* wanted, siginfo_t* info) {
  return takeSignal(HSAREPLAY_CALLER, wanted, info, nullptr);
}

HSAREPLAY_INTERPOSE int sigwait(const sigset_t* wanted, int* number) {
  const int taken =
      static_cast<int>(TEMP_FAILURE_RETRY(takeSignal(HSAREPLAY_CALLER, wanted, nullptr, nullptr)));
  if (taken < 0) return errno;
  *number = taken;
  return 0;
}
