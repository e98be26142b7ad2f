// Mutexes and condition variables.
//
// A lock keeps its real state, so its kind and its owner mean what they always do. Only the waiting is ours:
// a thread tries the lock and, if it is taken, waits in the scheduler for somebody to unlock it.
#include <unistd.h>

#include <cerrno>

#include "mock_hsa/scheduler/interposition.h"

using namespace hsareplay::mock;

namespace {

int acquire(ControlledScheduler& scheduler, pthread_mutex_t* mutex, Nanoseconds deadline) {
  for (;;) {
    if (const int result = HSAREPLAY_REAL(pthread_mutex_trylock)(mutex); result != EBUSY) return result;
    constexpr int kKindBits = 3;
    if ((mutex->__data.__kind & kKindBits) == PTHREAD_MUTEX_ERRORCHECK && mutex->__data.__owner == ::gettid())
      return EDEADLK;
    if (!scheduler.waitOn(mutex, deadline)) return ETIMEDOUT;
  }
}

int release(ControlledScheduler& scheduler, pthread_mutex_t* mutex) {
  const int result = HSAREPLAY_REAL(pthread_mutex_unlock)(mutex);
  scheduler.notify(mutex);
  return result;
}

int lockUntil(ControlledScheduler& scheduler, pthread_mutex_t* mutex, Nanoseconds deadline) {
  const Inside inside(scheduler);
  return acquire(scheduler, mutex, deadline);
}

int waitUntil(ControlledScheduler& scheduler, pthread_cond_t* condition, pthread_mutex_t* mutex,
              Nanoseconds deadline) {
  const Inside inside(scheduler);
  if (const int error = release(scheduler, mutex)) return error;
  const bool notified = scheduler.waitOn(condition, deadline);
  const int error = acquire(scheduler, mutex, kForever);
  return error != 0 || notified ? error : ETIMEDOUT;
}

void notify(pthread_cond_t* condition, std::size_t count) {
  if (ControlledScheduler* scheduler = ControlledScheduler::inControl()) {
    const Inside inside(*scheduler);
    scheduler->notify(condition, count);
  }
}

// glibc keeps the choice of pthread_condattr_setclock in this bit, and has no function to read it back.
clockid_t clockOf(const pthread_cond_t* condition) {
  return (condition->__data.__wrefs & 2) != 0 ? CLOCK_MONOTONIC : CLOCK_REALTIME;
}

}  // namespace

HSAREPLAY_INTERPOSE int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  return scheduler == nullptr ? HSAREPLAY_REAL(pthread_mutex_lock)(mutex)
                              : lockUntil(*scheduler, mutex, kForever);
}

HSAREPLAY_INTERPOSE int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                                                const timespec* time) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) return HSAREPLAY_REAL(pthread_mutex_clocklock)(mutex, clock, time);
  return lockUntil(*scheduler, mutex, deadlineAt(clock, time));
}

HSAREPLAY_INTERPOSE int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* time) noexcept {
  return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, time);
}

HSAREPLAY_INTERPOSE int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) return HSAREPLAY_REAL(pthread_mutex_trylock)(mutex);
  const Inside inside(*scheduler);
  const int result = HSAREPLAY_REAL(pthread_mutex_trylock)(mutex);
  if (result == EBUSY) scheduler->poll();
  return result;
}

HSAREPLAY_INTERPOSE int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) return HSAREPLAY_REAL(pthread_mutex_unlock)(mutex);
  const Inside inside(*scheduler);
  return release(*scheduler, mutex);
}

HSAREPLAY_INTERPOSE int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) return HSAREPLAY_REAL(pthread_cond_wait)(condition, mutex);
  return waitUntil(*scheduler, condition, mutex, kForever);
}

HSAREPLAY_INTERPOSE int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                               clockid_t clock, const timespec* time) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) return HSAREPLAY_REAL(pthread_cond_clockwait)(condition, mutex, clock, time);
  return isValid(*time) ? waitUntil(*scheduler, condition, mutex, deadlineAt(clock, time)) : EINVAL;
}

HSAREPLAY_INTERPOSE int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                               const timespec* time) {
  return pthread_cond_clockwait(condition, mutex, clockOf(condition), time);
}

// The real call is for a waiter that is not under control. Without one it does nothing.
HSAREPLAY_INTERPOSE int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  const int result = HSAREPLAY_REAL(pthread_cond_signal)(condition);
  notify(condition, 1);
  return result;
}

HSAREPLAY_INTERPOSE int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  const int result = HSAREPLAY_REAL(pthread_cond_broadcast)(condition);
  notify(condition, ~std::size_t{0});
  return result;
}
