// The waits that take a clock, which came with glibc 2.30 and 2.31. The scheduler defines them whichever
// glibc it is built with, because it may run on a newer one.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "mock_hsa/scheduler/interposition.h"

#if !__GLIBC_PREREQ(2, 31)
extern "C" {
int pthread_mutex_clocklock(pthread_mutex_t*, clockid_t, const timespec*) noexcept;
int pthread_rwlock_clockrdlock(pthread_rwlock_t*, clockid_t, const timespec*) noexcept;
int pthread_rwlock_clockwrlock(pthread_rwlock_t*, clockid_t, const timespec*) noexcept;
int pthread_cond_clockwait(pthread_cond_t*, pthread_mutex_t*, clockid_t, const timespec*);
int pthread_clockjoin_np(pthread_t, void**, clockid_t, const timespec*);
int sem_clockwait(sem_t*, clockid_t, const timespec*);
}
#endif

namespace hsareplay::mock {

// Waits in the C library until `clock` shows `time`. Where the library lacks the function `clocked`, the
// older function `timed` serves, which measures on `timedClock`.
template <class Clocked, class Timed, class... Objects>
int realWaitUntil(clockid_t clock, const timespec* time, Clocked clocked, Timed timed, clockid_t timedClock,
                  Objects... objects) {
  if (clocked != nullptr) return clocked(objects..., clock, time);
  if (time == nullptr || clock == timedClock || !isValid(*time) || nanosecondsOf(*time) == kForever)
    return timed(objects..., time);
  const Nanoseconds end = nanosecondsOf(*time);
  const Nanoseconds left = end - std::min(end, kernel::readClock(clock));
  const timespec moved = kernel::timespecOf(kernel::readClock(timedClock) + left);
  return timed(objects..., &moved);
}

}  // namespace hsareplay::mock
