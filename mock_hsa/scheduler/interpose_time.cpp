// Clocks, sleeps and yields, on virtual time.
#include <sched.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>

#include "mock_hsa/scheduler/interposition.h"

using namespace hsareplay::mock;

namespace {

// Programs read the clock often without waiting for it, so only a long run of readings counts as a spin.
constexpr std::uint32_t kReadingsBeforeDoze = 1000;

timespec readClock(ControlledScheduler& scheduler, clockid_t clock) {
  const Inside inside(scheduler);
  scheduler.pollAfter(kReadingsBeforeDoze);
  const Nanoseconds shown = epochOf(clock) + scheduler.now();
  return {static_cast<time_t>(shown / kSecond), static_cast<long>(shown % kSecond)};
}

int sleepOn(ControlledScheduler& scheduler, clockid_t clock, int flags, const timespec& time) {
  if (!isValid(time) || time.tv_sec < 0) return EINVAL;
  const Inside inside(scheduler);
  const Nanoseconds deadline =
      (flags & TIMER_ABSTIME) != 0 ? deadlineAt(clock, &time) : deadlineAfter(scheduler, &time);
  if (deadline <= scheduler.now()) scheduler.doze();
  while (scheduler.now() < deadline) scheduler.block(deadline);
  return 0;
}

}  // namespace

HSAREPLAY_INTERPOSE int clock_gettime(clockid_t clock, timespec* time) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) return HSAREPLAY_REAL(clock_gettime)(clock, time);
  *time = readClock(*scheduler, clock);
  return 0;
}

HSAREPLAY_INTERPOSE int gettimeofday(timeval* time, void* zone) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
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

HSAREPLAY_INTERPOSE int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  return scheduler == nullptr ? HSAREPLAY_REAL(clock_nanosleep)(clock, flags, time, left)
                              : sleepOn(*scheduler, clock, flags, *time);
}

HSAREPLAY_INTERPOSE int nanosleep(const timespec* length, timespec* left) {
  const int error = clock_nanosleep(CLOCK_MONOTONIC, 0, length, left);
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}

HSAREPLAY_INTERPOSE int usleep(useconds_t microseconds) {
  const timespec length{microseconds / 1'000'000, microseconds % 1'000'000 * 1000L};
  return nanosleep(&length, nullptr);
}

HSAREPLAY_INTERPOSE unsigned sleep(unsigned seconds) {
  timespec length{seconds, 0};
  return nanosleep(&length, &length) == 0 ? 0 : static_cast<unsigned>(length.tv_sec);
}

HSAREPLAY_INTERPOSE int sched_yield() noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) return HSAREPLAY_REAL(sched_yield)();
  const Inside inside(*scheduler);
  scheduler->doze();
  return 0;
}
