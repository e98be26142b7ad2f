#include "mock_hsa/host_kernels/kernel_thread.h"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <cstring>

#include "mock_hsa/scheduler/stalls/host_kernel_threads.h"
#include "mock_hsa/supervision/exit_note.h"
#include "mock_hsa/supervision/refusal.h"
#include "os/types.h"

namespace hsareplay::mock {
namespace {

// A kernel's LDS and private arrays become local variables. The pages cost nothing until they are used.
constexpr std::size_t kKernelStackBytes = std::size_t{64} << 20;

constexpr Nanoseconds kTimeBetweenLooks = kSecond / 4;
constexpr unsigned kLooksAtDeadlock = 4;
constexpr Nanoseconds kTimeUntilExplanation = 10 * kSecond;

void flushUnlessLocked(FILE* stream) {
  if (::ftrylockfile(stream) == 0) static_cast<void>(::fflush_unlocked(stream));
}

// The processor time of the other threads, if each of them waits for another with no timeout.
std::optional<Nanoseconds> timeOfWaitingThreads() {
  constexpr clockid_t kSchedulingClockOfThread = 6;
  std::optional<Nanoseconds> total;
  for (const std::int32_t tid : kernel::threadIds()) {
    if (tid == kernel::threadId() || kernel::readTaskFile("self", tid, "comm") == "hsa-watchdog\n") continue;
    if (!kernel::statusOf(tid).waitsForThread()) return std::nullopt;
    total = total.value_or(0) + kernel::readClock(static_cast<clockid_t>(~static_cast<unsigned>(tid) << 3) |
                                                  kSchedulingClockOfThread);
  }
  return total;
}

// exit() destroys its thread's thread-local objects first. The program's exit handlers would wait for the
// runtime lock, so one more is put in front of them.
struct ExitFromHostKernel {
  ~ExitFromHostKernel() {
    const auto exitAtOnce = [](int status, void*) {
      sayOfHostKernel("a host kernel has called exit");
      flushUnlessLocked(stdout);
      hsareplay_mock_note_exit(status);
      ::_exit(status);
    };
    ::on_exit(exitAtOnce, nullptr);
  }
};

}  // namespace

void sayOfHostKernel(const std::string& message) {
  const std::string line = fmt::format("hsareplay: {}\n", message);
  kernel::call(SYS_write, STDERR_FILENO, reinterpret_cast<long>(line.data()), std::ssize(line));
}

void refuseHostKernel(const std::string& message) {
  flushUnlessLocked(stdout);
  sayOfHostKernel(message);
  hsareplay_mock_refuse_input();
}

NamedAsKernelThread::NamedAsKernelThread() {
  ::prctl(PR_GET_NAME, previous_.data());
  ::prctl(PR_SET_NAME, std::string(kHostKernelThreadName).c_str());
  sigset_t crashes;
  sigemptyset(&crashes);
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP}) sigaddset(&crashes, number);
  pthread_sigmask(SIG_UNBLOCK, &crashes, nullptr);
}

NamedAsKernelThread::~NamedAsKernelThread() { ::prctl(PR_SET_NAME, previous_.data()); }

KernelThread& KernelThread::get() {
  static KernelThread* instance = nullptr;
  if (instance == nullptr || instance->process_ != ::getpid()) instance = new KernelThread;
  return *instance;
}

KernelThread::KernelThread() : process_(::getpid()) {
  const NamedAsKernelThread named;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kKernelStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  const auto body = [](void* self) -> void* { static_cast<KernelThread*>(self)->serve(); };
  // The scheduler's wrapper passes this call on, because the caller holds the runtime lock.
  const int error = ::pthread_create(&thread, &attributes, body, this);
  pthread_attr_destroy(&attributes);
  if (error != 0)
    refuseHostKernel(fmt::format("cannot start a thread for host kernels: {}", std::strerror(error)));
}

void KernelThread::serve() {
  thread_local const ExitFromHostKernel exitNotice;
  for (;;) {
    while (isBusy_ == 0) kernel::futexWait(isBusy_, 0);
    (*function_)();
    isBusy_ = 0;
    kernel::futexWake(isBusy_);
  }
}

void KernelThread::run(const std::function<void()>& function, const std::string& subject) {
  function_ = &function;
  isBusy_ = 1;
  kernel::futexWake(isBusy_);
  awaitReturn(subject);
}

void KernelThread::awaitReturn(const std::string& subject) {
  const Nanoseconds start = kernel::readClock(CLOCK_MONOTONIC);
  const timespec pause = kernel::timespecOf(kTimeBetweenLooks);
  Nanoseconds lookedAt = start;
  std::optional<Nanoseconds> lastTime;
  for (unsigned stillLooks = 0; isBusy_ != 0;) {
    kernel::futexWait(isBusy_, 1, &pause);
    const Nanoseconds now = kernel::readClock(CLOCK_MONOTONIC);
    if (isBusy_ == 0 || now - lookedAt < kTimeBetweenLooks) continue;
    lookedAt = now;
    const std::optional<Nanoseconds> time = timeOfWaitingThreads();
    stillLooks = time && time == lastTime && isBusy_ != 0 ? stillLooks + 1 : 0;
    lastTime = time;
    if (stillLooks == kLooksAtDeadlock) {
      refuseHostKernel(
          subject +
          " is blocked for good. The runtime stands still during a host kernel, which therefore must "
          "not call HIP or HSA, or wait for a thread or a lock of the program's. To wait, call "
          "hsareplay_call_again and return");
    }
    if (now - start < kTimeUntilExplanation || std::exchange(hasExplainedWait_, true)) continue;
    sayOfHostKernel(
        fmt::format("{} has run for {} s, and the runtime stands still until it returns. If it is waiting "
                    "for the program, "
                    "it must call hsareplay_call_again and return",
                    subject, kTimeUntilExplanation / kSecond));
  }
}

}  // namespace hsareplay::mock
