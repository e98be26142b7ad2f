// Clocks, sleeps and yields, on virtual time.
#include <sched.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mock_hsa/scheduler/interposition.h"
#include "os/process/system_calls.h"

using namespace hsareplay;
using namespace hsareplay::mock;

// NOLINTNEXTLINE(readability-identifier-naming): LeakSanitizer's.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_do_leak_check();

namespace {

#if __GLIBC_PREREQ(2, 31)
using TimeZone = void;
#else
using TimeZone = struct timezone;
#endif

// LeakSanitizer locks the allocator, has a clone of the process stop all threads, and yields until that is
// done.
bool isInLeakCheck() {
  siginfo_t info{};
  return __lsan_do_leak_check != nullptr && kernel::call(SYS_waitid, P_ALL, 0, reinterpret_cast<long>(&info),
                                                         WEXITED | WNOHANG | WNOWAIT | __WCLONE) == 0;
}

timespec readClock(ControlledScheduler& scheduler, clockid_t clock) {
  const RuntimeLock locked(scheduler);
  scheduler.noteClockReading();
  return kernel::timespecOf(epochOf(clock) + scheduler.now());
}

int sleepOn(Word caller, clockid_t clock, int flags, const timespec* time, timespec* left) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(caller);
  if (scheduler == nullptr) return HSAREPLAY_REAL(clock_nanosleep)(clock, flags, time, left);
  if (!isValid(*time) || time->tv_sec < 0) return EINVAL;
  std::optional<Nanoseconds> deadline;
  for (;; pthread_testcancel()) {
    const RuntimeLock locked(*scheduler);
    if (!deadline) {
      deadline = (flags & TIMER_ABSTIME) != 0 ? deadlineAt(clock, time) : deadlineAfter(*scheduler, time);
      if (*deadline <= scheduler->now()) scheduler->yield(caller);
    }
    if (scheduler->now() >= *deadline || !scheduler->waitOn({HostWait::Sleep, &deadline, caller}, *deadline))
      return 0;
  }
}

}  // namespace

HSAREPLAY_INTERPOSE int clock_gettime(clockid_t clock, timespec* time) noexcept {
  // A sanitizer's allocator reads the clock, even from inside the look-up.
  if (!Real<"clock_gettime">::isFound()) [[unlikely]]
    return asResult(-static_cast<int>(kernel::call(SYS_clock_gettime, clock, reinterpret_cast<long>(time))));
  ControlledScheduler* scheduler = ControlledScheduler::inControl(HSAREPLAY_CALLER);
  if (scheduler == nullptr) return HSAREPLAY_REAL(clock_gettime)(clock, time);
  *time = readClock(*scheduler, clock);
  return 0;
}

HSAREPLAY_INTERPOSE int gettimeofday(timeval* time, TimeZone* zone) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(HSAREPLAY_CALLER);
  if (scheduler == nullptr) return HSAREPLAY_REAL(gettimeofday)(time, zone);
  const timespec now = readClock(*scheduler, CLOCK_REALTIME);
  *time = {now.tv_sec, now.tv_nsec / 1000};
  return 0;
}

HSAREPLAY_INTERPOSE time_t time(time_t* result) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) return HSAREPLAY_REAL(time)(result);
  const time_t seconds = readClock(*scheduler, CLOCK_REALTIME).tv_sec;
  if (result != nullptr) *result = seconds;
  return seconds;
}

HSAREPLAY_INTERPOSE int timespec_get(timespec* time, int base) noexcept {
  return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0;
}

HSAREPLAY_INTERPOSE int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  return sleepOn(HSAREPLAY_CALLER, clock, flags, time, left);
}

HSAREPLAY_INTERPOSE int nanosleep(const timespec* length, timespec* left) {
  return asResult(sleepOn(HSAREPLAY_CALLER, CLOCK_MONOTONIC, 0, length, left));
}

HSAREPLAY_INTERPOSE int usleep(useconds_t microseconds) {
  const timespec length = kernel::timespecOf(Nanoseconds{microseconds} * 1000);
  return asResult(sleepOn(HSAREPLAY_CALLER, CLOCK_MONOTONIC, 0, &length, nullptr));
}

HSAREPLAY_INTERPOSE unsigned sleep(unsigned seconds) {
  timespec length{seconds, 0};
  const int error = sleepOn(HSAREPLAY_CALLER, CLOCK_MONOTONIC, 0, &length, &length);
  return error == 0 ? 0 : static_cast<unsigned>(length.tv_sec);
}

HSAREPLAY_INTERPOSE int sched_yield() noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(HSAREPLAY_CALLER);
  if (scheduler == nullptr || isInLeakCheck()) return static_cast<int>(kernel::call(SYS_sched_yield));
  const RuntimeLock locked(*scheduler);
  scheduler->yield(HSAREPLAY_CALLER);
  return 0;
}
