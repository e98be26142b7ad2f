// Creating and joining threads, and the way in for the mock.

#include "mock_hsa/scheduler/interposition.h"
#include "mock_hsa/scheduler/timed_waits.h"
#include "protocol/run_file_header.h"

using namespace hsareplay::mock;

namespace {

[[gnu::constructor]] void takeControl() { ControlledScheduler::instance(); }

int joinUntil(Word caller, pthread_t thread, void** result, Nanoseconds deadline) {
  ControlledScheduler& scheduler = *ControlledScheduler::inControl();
  for (;; pthread_testcancel()) {
    const RuntimeLock locked(scheduler);
    const void* running = scheduler.otherThread(thread);
    if (running == nullptr) break;
    if (!scheduler.waitOn({HostWait::Join, running, caller}, deadline)) return ETIMEDOUT;
  }
  // A thread that has given up the turn for good has only a few instructions left.
  return HSAREPLAY_REAL(pthread_join)(thread, result);
}

}  // namespace

HSAREPLAY_INTERPOSE Scheduler* hsareplay_controlled_scheduler() { return ControlledScheduler::instance(); }

// For the child of a fork, whose parent has this library and is not under control.
HSAREPLAY_INTERPOSE void hsareplay_take_control() {
  const protocol::ScheduleFile* schedule = protocol::scheduleOfThisProcess();
  if (schedule != nullptr && ControlledScheduler::instance() == nullptr)
    ControlledScheduler::takeControl(schedule->seed);
}

// For the recorder, whose work takes real time, and must not change the schedule of the program that it
// records.
HSAREPLAY_INTERPOSE void hsareplay_give_up_control() {
  if (ControlledScheduler* scheduler = ControlledScheduler::inControl()) scheduler->giveUpControl();
}

HSAREPLAY_INTERPOSE int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                       void* (*start)(void*), void* argument) noexcept {
  // Another library's constructor can start a thread before ours has run.
  ControlledScheduler::instance();
  ControlledScheduler* scheduler = ControlledScheduler::inControl(HSAREPLAY_CALLER);
  if (scheduler == nullptr) return HSAREPLAY_REAL(pthread_create)(thread, attributes, start, argument);
  const RuntimeLock locked(*scheduler);
  return scheduler->createThread(HSAREPLAY_CALLER, thread, attributes, start, argument);
}

HSAREPLAY_INTERPOSE int pthread_join(pthread_t thread, void** result) {
  if (ControlledScheduler::inControl() == nullptr) return HSAREPLAY_REAL(pthread_join)(thread, result);
  return joinUntil(HSAREPLAY_CALLER, thread, result, kForever);
}

HSAREPLAY_INTERPOSE int pthread_clockjoin_np(pthread_t thread, void** result, clockid_t clock,
                                             const timespec* time) {
  if (ControlledScheduler::inControl() == nullptr) {
    return realWaitUntil(clock, time, HSAREPLAY_REAL(pthread_clockjoin_np),
                         HSAREPLAY_REAL(pthread_timedjoin_np), CLOCK_REALTIME, thread, result);
  }
  return joinUntil(HSAREPLAY_CALLER, thread, result, deadlineAt(clock, time));
}

HSAREPLAY_INTERPOSE int pthread_timedjoin_np(pthread_t thread, void** result, const timespec* time) {
  return pthread_clockjoin_np(thread, result, CLOCK_REALTIME, time);
}

HSAREPLAY_INTERPOSE int pthread_tryjoin_np(pthread_t thread, void** result) noexcept {
  if (ControlledScheduler::inControl() == nullptr) return HSAREPLAY_REAL(pthread_tryjoin_np)(thread, result);
  const int error = joinUntil(HSAREPLAY_CALLER, thread, result, 0);
  return error == ETIMEDOUT ? EBUSY : error;
}

HSAREPLAY_INTERPOSE int pthread_cancel(pthread_t thread) {
  const int error = HSAREPLAY_REAL(pthread_cancel)(thread);
  if (ControlledScheduler* scheduler = ControlledScheduler::inControl(); scheduler != nullptr && error == 0) {
    const RuntimeLock locked(*scheduler);
    scheduler->interrupt(thread);
  }
  return error;
}
