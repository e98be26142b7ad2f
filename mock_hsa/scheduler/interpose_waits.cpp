// Condition variables, semaphores, barriers and futexes. The C++ library builds its futures, latches,
// semaphores, atomic waits and the guards of local statics on the last.
#include <semaphore.h>
#include <unistd.h>

#include <bit>
#include <cstdarg>

#include "mock_hsa/scheduler/interposition.h"
#include "mock_hsa/scheduler/timed_waits.h"

using namespace hsareplay;
using namespace hsareplay::mock;

namespace {

// glibc keeps two choices in the lowest bits of one word, and has no function to read them back. The word has
// moved with glibc 2.41, and with updates of older versions, so a sample with both choices shows where it is.
constexpr unsigned kSharedCondition = 1;
constexpr unsigned kMonotonicCondition = 2;

std::size_t findConditionFlags() {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_t sample;
  pthread_cond_init(&sample, &attributes);
  const auto words = std::bit_cast<std::array<unsigned, sizeof sample / sizeof(unsigned)>>(sample);
  pthread_cond_destroy(&sample);
  return std::find(words.begin(), words.end() - 1, kSharedCondition | kMonotonicCondition) - words.begin();
}

unsigned flagsOf(const pthread_cond_t* condition) {
  static constinit std::atomic<std::size_t> index{0};  // The first word is a counter.
  if (index == 0) index = findConditionFlags();
  return __atomic_load_n(reinterpret_cast<const unsigned*>(condition) + index, __ATOMIC_RELAXED);
}

bool isShared(const pthread_cond_t* condition) { return (flagsOf(condition) & kSharedCondition) != 0; }
clockid_t clockOf(const pthread_cond_t* condition) {
  return (flagsOf(condition) & kMonotonicCondition) != 0 ? CLOCK_MONOTONIC : CLOCK_REALTIME;
}

int awaitCondition(Word caller, pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                   const timespec* time) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(caller);
  if (scheduler == nullptr) {
    return time == nullptr
               ? HSAREPLAY_REAL(pthread_cond_wait)(condition, mutex)
               : realWaitUntil(clock, time, HSAREPLAY_REAL(pthread_cond_clockwait),
                               HSAREPLAY_REAL(pthread_cond_timedwait), clockOf(condition), condition, mutex);
  }
  if (time != nullptr && !isValid(*time)) return EINVAL;
  int result = 0;
  {
    const RuntimeLock locked(*scheduler, condition);
    if (const int error = release(*scheduler, mutex)) return error;
    // A process outside the job would leave no sign of its wake-up, so where there may be one, the wait ends
    // for no reason whenever real time has passed.
    Parking parking{Parking::SharedMemory, kWaitInSharedMemory, {}};
    const Pace& pace = scheduler->job().run().pace;
    const auto isOver = [&, before = scheduler->wakesByOtherProcesses(condition), ticks = pace.realTicks] {
      return scheduler->wakesByOtherProcesses(condition) != before ||
             (parking.reach != Reach::Job && pace.realTicks != ticks);
    };
    parking.isOver = std::ref(isOver);
    const bool inTime =
        scheduler->waitOn({HostWait::Condition, condition, caller, isShared(condition) ? &parking : nullptr},
                          deadlineAt(clock, time));
    result = acquire(*scheduler, mutex, caller, kForever);
    if (result == 0 && !inTime) result = ETIMEDOUT;
  }
  pthread_testcancel();
  return result;
}

std::size_t notifyWaiters(Word caller, const void* object, std::size_t count, bool isShared) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(caller);
  if (scheduler == nullptr) {
    ControlledScheduler::notifyLater(object);
    return 0;
  }
  const RuntimeLock locked(*scheduler, object);
  if (isShared) scheduler->wakeOtherProcesses(object);
  return scheduler->notify(object, count);
}

// These mirror glibc's layouts, because glibc has no functions to read the fields.
struct SemaphoreLayout {
  std::uint64_t valueAndWaiters;
  int shared;
};
const SemaphoreLayout& layoutOf(const sem_t* semaphore) {
  return *reinterpret_cast<const SemaphoreLayout*>(semaphore);
}

struct BarrierLayout {
  unsigned arrived;
  unsigned round;
  unsigned count;
  int shared;
};

int awaitSemaphore(Word caller, sem_t* semaphore, clockid_t clock, const timespec* time) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) {
    return time == nullptr ? HSAREPLAY_REAL(sem_wait)(semaphore)
                           : realWaitUntil(clock, time, HSAREPLAY_REAL(sem_clockwait),
                                           HSAREPLAY_REAL(sem_timedwait), CLOCK_REALTIME, semaphore);
  }
  for (const int error = errno;; pthread_testcancel()) {
    const RuntimeLock locked(*scheduler, semaphore);
    if (HSAREPLAY_REAL(sem_trywait)(semaphore) == 0) return errno = error, 0;
    if (time != nullptr && !isValid(*time)) return asResult(EINVAL);
    Parking parking{Parking::SharedMemory, kWaitInSharedMemory, [semaphore] {
                      return static_cast<std::uint32_t>(__atomic_load_n(&layoutOf(semaphore).valueAndWaiters,
                                                                        __ATOMIC_RELAXED)) != 0;
                    }};
    if (!scheduler->waitOn(
            {HostWait::Semaphore, semaphore, caller, layoutOf(semaphore).shared != 0 ? &parking : nullptr},
            deadlineAt(clock, time)))
      return asResult(ETIMEDOUT);
    if (ControlledScheduler::signalEndedWait()) return asResult(EINTR);
  }
}

// Returns nothing for an operation that is left to the kernel.
std::optional<long> futex(Word caller, const std::array<long, 6>& arguments) {
  const auto* word = reinterpret_cast<const std::atomic<std::uint32_t>*>(arguments[0]);
  const auto operation = static_cast<int>(arguments[1]);
  const auto value = static_cast<std::uint32_t>(arguments[2]);
  const auto* time = reinterpret_cast<const timespec*>(arguments[3]);
  const int command = operation & FUTEX_CMD_MASK;
  const bool mayBeShared = (operation & FUTEX_PRIVATE_FLAG) == 0;
  if (word == nullptr) return std::nullopt;
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) {
    const long real = kernel::call(SYS_futex, arguments[0], operation, value, 0, 0, arguments[5]);
    if (real < 0) return asResult(static_cast<int>(-real));
    return real + static_cast<long>(notifyWaiters(caller, word, value, mayBeShared));
  }
  ControlledScheduler* scheduler = ControlledScheduler::inControl(caller);
  if (scheduler == nullptr || (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)) return std::nullopt;
  if (time != nullptr && !isValid(*time)) return asResult(EINVAL);
  const RuntimeLock locked(*scheduler, word);
  if (*word != value) return asResult(EAGAIN);
  const clockid_t clock = (operation & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  const Nanoseconds deadline =
      command == FUTEX_WAIT ? deadlineAfter(*scheduler, time) : deadlineAt(clock, time);
  // A change of the word stands for a wake-up by a process outside the job.
  Parking parking{Parking::AnyMemory, kWaitInSharedMemory, {}};
  const auto isOver = [&, before = scheduler->wakesByOtherProcesses(word)] {
    return scheduler->wakesByOtherProcesses(word) != before ||
           (parking.kind == Parking::SharedMemory && *word != value);
  };
  parking.isOver = std::ref(isOver);
  if (!scheduler->waitOn({HostWait::Futex, word, caller, mayBeShared ? &parking : nullptr}, deadline))
    return asResult(ETIMEDOUT);
  return asResult(ControlledScheduler::signalEndedWait() ? EINTR : 0);
}

}  // namespace

HSAREPLAY_INTERPOSE int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return awaitCondition(HSAREPLAY_CALLER, condition, mutex, CLOCK_REALTIME, nullptr);
}

HSAREPLAY_INTERPOSE int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                               clockid_t clock, const timespec* time) {
  return awaitCondition(HSAREPLAY_CALLER, condition, mutex, clock, time);
}

HSAREPLAY_INTERPOSE int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                               const timespec* time) {
  return awaitCondition(HSAREPLAY_CALLER, condition, mutex, clockOf(condition), time);
}

// The real call is for a waiter that is not under control. It does nothing if there is no such waiter.
HSAREPLAY_INTERPOSE int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  const int result = HSAREPLAY_REAL(pthread_cond_signal)(condition);
  notifyWaiters(HSAREPLAY_CALLER, condition, 1, isShared(condition));
  return result;
}

HSAREPLAY_INTERPOSE int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  const int result = HSAREPLAY_REAL(pthread_cond_broadcast)(condition);
  notifyWaiters(HSAREPLAY_CALLER, condition, ~std::size_t{0}, isShared(condition));
  return result;
}

HSAREPLAY_INTERPOSE int pthread_cond_destroy(pthread_cond_t* condition) noexcept {
  if (ControlledScheduler* scheduler = ControlledScheduler::inControl(HSAREPLAY_CALLER))
    scheduler->destroyCondition(condition, HSAREPLAY_CALLER);
  return HSAREPLAY_REAL(pthread_cond_destroy)(condition);
}

HSAREPLAY_INTERPOSE int sem_wait(sem_t* semaphore) {
  return awaitSemaphore(HSAREPLAY_CALLER, semaphore, CLOCK_REALTIME, nullptr);
}

HSAREPLAY_INTERPOSE int sem_timedwait(sem_t* semaphore, const timespec* time) {
  return awaitSemaphore(HSAREPLAY_CALLER, semaphore, CLOCK_REALTIME, time);
}

HSAREPLAY_INTERPOSE int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* time) {
  return awaitSemaphore(HSAREPLAY_CALLER, semaphore, clock, time);
}

HSAREPLAY_INTERPOSE int sem_trywait(sem_t* semaphore) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) return HSAREPLAY_REAL(sem_trywait)(semaphore);
  const RuntimeLock locked(*scheduler, semaphore);
  if (HSAREPLAY_REAL(sem_trywait)(semaphore) == 0) return 0;
  scheduler->poll(HSAREPLAY_CALLER);
  return asResult(EAGAIN);
}

HSAREPLAY_INTERPOSE int sem_post(sem_t* semaphore) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) {
    const int result = HSAREPLAY_REAL(sem_post)(semaphore);
    ControlledScheduler::notifyLater(semaphore);
    return result;
  }
  const RuntimeLock locked(*scheduler, semaphore);
  scheduler->notify(semaphore);
  const bool isShared = layoutOf(semaphore).shared != 0;
  const int result = HSAREPLAY_REAL(sem_post)(semaphore);
  if (isShared) scheduler->announce();
  return result;
}

// The count is back at 0 after each round, which is how glibc expects to find a barrier that it destroys.
HSAREPLAY_INTERPOSE int pthread_barrier_wait(pthread_barrier_t* barrier) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  auto& state = *reinterpret_cast<BarrierLayout*>(barrier);
  if (scheduler == nullptr) return HSAREPLAY_REAL(pthread_barrier_wait)(barrier);
  const RuntimeLock locked(*scheduler);
  if (++state.arrived < state.count) {
    Parking parking{Parking::SharedMemory, kWaitInSharedMemory,
                    [&state, round = state.round] { return state.round != round; }};
    scheduler->waitOn({HostWait::Barrier, barrier, HSAREPLAY_CALLER, state.shared != 0 ? &parking : nullptr},
                      kForever);
    return 0;
  }
  state.arrived = 0;
  scheduler->notify(barrier);
  if (state.shared != 0) {
    ++state.round;
    scheduler->announce();
  }
  return PTHREAD_BARRIER_SERIAL_THREAD;
}

HSAREPLAY_INTERPOSE long syscall(long number, ...) noexcept {
  std::array<long, 6> arguments{};
  va_list rest;
  va_start(rest, number);
  for (long& argument : arguments) argument = va_arg(rest, long);
  va_end(rest);
  if (ControlledScheduler::inControl(HSAREPLAY_CALLER) != nullptr) {
    if (number == SYS_sched_yield) return sched_yield();
    if (number == SYS_clock_gettime)
      return clock_gettime(static_cast<clockid_t>(arguments[0]), reinterpret_cast<timespec*>(arguments[1]));
  }
  if (const std::optional<long> result =
          number == SYS_futex ? futex(HSAREPLAY_CALLER, arguments) : std::nullopt)
    return *result;
  const auto [a, b, c, d, e, f] = arguments;
  return HSAREPLAY_REAL(syscall)(number, a, b, c, d, e, f);
}
