// Creating and joining threads, and the way in for the mock.
#include <cerrno>

#include "mock_hsa/scheduler/interposition.h"

using namespace hsareplay::mock;

namespace {

[[gnu::constructor]] void takeControl() { ControlledScheduler::instance(); }

bool awaitEnd(pthread_t thread, Nanoseconds deadline) {
  ControlledScheduler& scheduler = *ControlledScheduler::inControl();
  const Inside inside(scheduler);
  return scheduler.awaitEndOf(thread, deadline);
}

}  // namespace

HSAREPLAY_INTERPOSE Scheduler* hsareplay_controlled_scheduler() { return ControlledScheduler::instance(); }

HSAREPLAY_INTERPOSE int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                       void* (*start)(void*), void* argument) noexcept {
  // Another library's constructor can start a thread before ours has run.
  ControlledScheduler::instance();
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) return HSAREPLAY_REAL(pthread_create)(thread, attributes, start, argument);
  const Inside inside(*scheduler);
  return scheduler->createThread(HSAREPLAY_REAL(pthread_create), thread, attributes, start, argument);
}

// Once a thread has given up the baton for good, the real join waits only for its last few instructions.
HSAREPLAY_INTERPOSE int pthread_join(pthread_t thread, void** result) {
  if (ControlledScheduler::inControl() != nullptr) awaitEnd(thread, kForever);
  return HSAREPLAY_REAL(pthread_join)(thread, result);
}

HSAREPLAY_INTERPOSE int pthread_clockjoin_np(pthread_t thread, void** result, clockid_t clock,
                                             const timespec* time) {
  if (ControlledScheduler::inControl() == nullptr)
    return HSAREPLAY_REAL(pthread_clockjoin_np)(thread, result, clock, time);
  return awaitEnd(thread, deadlineAt(clock, time)) ? HSAREPLAY_REAL(pthread_join)(thread, result) : ETIMEDOUT;
}

HSAREPLAY_INTERPOSE int pthread_timedjoin_np(pthread_t thread, void** result, const timespec* time) {
  return pthread_clockjoin_np(thread, result, CLOCK_REALTIME, time);
}

HSAREPLAY_INTERPOSE int pthread_tryjoin_np(pthread_t thread, void** result) noexcept {
  if (ControlledScheduler::inControl() == nullptr) return HSAREPLAY_REAL(pthread_tryjoin_np)(thread, result);
  return awaitEnd(thread, 0) ? HSAREPLAY_REAL(pthread_join)(thread, result) : EBUSY;
}
