// Mutexes, read-write locks, spin locks and one-time initialisation.
//
// A lock keeps its real state, so its kind and its owner mean what they always do. Only the waiting is ours:
// a thread tries the lock and, if it is taken, waits in the scheduler for somebody to unlock it.
#include "mock_hsa/scheduler/interposition.h"
#include "mock_hsa/scheduler/timed_waits.h"

using namespace hsareplay;
using namespace hsareplay::mock;

namespace {

// The registers that a caller keeps its variables in, and the nearest of those on its stack.
[[gnu::noinline, gnu::no_sanitize_address]] std::uint64_t hashOfCaller() {
  __builtin_unwind_init();
  constexpr std::size_t kSavedRegisters = 5 * sizeof(Word);
  constexpr std::size_t kStackBytes = 512;
  const auto* frame = static_cast<const char*>(__builtin_frame_address(0));
  // Above any thread's first frame there is more than this: its descriptor, or the program's arguments.
  return std::hash<std::string_view>{}({frame - kSavedRegisters, kSavedRegisters + kStackBytes});
}

// The outermost mutex that the allocator holds. An unlock by a tail call does not show who made it.
[[gnu::tls_model("initial-exec")]] thread_local const pthread_mutex_t* tAllocatorsMutex = nullptr;

// After an attempt to lock for which inControl(caller) was null. Returns `result`.
int triedOutside(const pthread_mutex_t* mutex, int result) {
  if (result == 0 && tAllocatorsMutex == nullptr && ControlledScheduler::inControl() != nullptr)
    tAllocatorsMutex = mutex;
  return result;
}

// What a thread needs for a wait that another process may end. `word` is a part of the lock that an unlock
// changes.
template <class T>
std::optional<Parking> parkingIf(bool isShared, const T& word) {
  if (!isShared) return std::nullopt;
  return Parking{Parking::SharedMemory, kWaitInSharedMemory,
                 [&word, before = word] { return __atomic_load_n(&word, __ATOMIC_RELAXED) != before; }};
}

int lockMutexUntil(Word caller, pthread_mutex_t* mutex, clockid_t clock, const timespec* time) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(caller);
  if (scheduler == nullptr) {
    return triedOutside(mutex,
                        time == nullptr
                            ? HSAREPLAY_REAL(pthread_mutex_lock)(mutex)
                            : realWaitUntil(clock, time, HSAREPLAY_REAL(pthread_mutex_clocklock),
                                            HSAREPLAY_REAL(pthread_mutex_timedlock), CLOCK_REALTIME, mutex));
  }
  const RuntimeLock locked(*scheduler, mutex);
  if (scheduler->takesManyLocks()) scheduler->noteLocking(hashOfCaller());
  return acquire(*scheduler, mutex, caller, deadlineAt(clock, time));
}

// A failed try changes nothing, and may be one of a long run.
template <class Try>
int tryLock(Word caller, Try attempt) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(caller);
  if (scheduler == nullptr) return attempt(scheduler);
  const RuntimeLock locked(*scheduler);
  const int result = attempt(scheduler);
  if (result == EBUSY) scheduler->poll(caller);
  return result;
}

// After an unlock outside the scheduler's control. Returns `result`.
int unlocked(const void* lock, int result) {
  ControlledScheduler::notifyLaterOfUnlock(lock);
  return result;
}

enum class LockMode : std::uint8_t { Read, Write };

int tryReadWriteLock(ControlledScheduler* scheduler, pthread_rwlock_t* lock, LockMode mode) {
  const int result = mode == LockMode::Read ? HSAREPLAY_REAL(pthread_rwlock_tryrdlock)(lock)
                                            : HSAREPLAY_REAL(pthread_rwlock_trywrlock)(lock);
  if (result == 0 && scheduler != nullptr) scheduler->noteHeld(lock);
  return result;
}

int lockReadWriteOutside(pthread_rwlock_t* lock, LockMode mode, clockid_t clock, const timespec* time) {
  if (mode == LockMode::Read) {
    return time == nullptr ? HSAREPLAY_REAL(pthread_rwlock_rdlock)(lock)
                           : realWaitUntil(clock, time, HSAREPLAY_REAL(pthread_rwlock_clockrdlock),
                                           HSAREPLAY_REAL(pthread_rwlock_timedrdlock), CLOCK_REALTIME, lock);
  }
  return time == nullptr ? HSAREPLAY_REAL(pthread_rwlock_wrlock)(lock)
                         : realWaitUntil(clock, time, HSAREPLAY_REAL(pthread_rwlock_clockwrlock),
                                         HSAREPLAY_REAL(pthread_rwlock_timedwrlock), CLOCK_REALTIME, lock);
}

int lockReadWriteUntil(Word caller, pthread_rwlock_t* lock, LockMode mode, clockid_t clock,
                       const timespec* time) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(caller);
  if (scheduler == nullptr) return lockReadWriteOutside(lock, mode, clock, time);
  const RuntimeLock locked(*scheduler, lock);
  for (;;) {
    if (const int result = tryReadWriteLock(scheduler, lock, mode); result != EBUSY) return result;
    if (lock->__data.__cur_writer == kernel::threadId()) return EDEADLK;
    auto parking = parkingIf(lock->__data.__shared != 0, lock->__data.__readers);
    if (!scheduler->waitOn({HostWait::ReadWriteLock, lock, caller, parking ? &*parking : nullptr},
                           deadlineAt(clock, time)))
      return ETIMEDOUT;
  }
}

// Holds a pthread_once_t while its function runs, and releases it even if the function throws.
class RunningOnce {
 public:
  RunningOnce(ControlledScheduler& scheduler, const pthread_once_t* once, Word caller)
      : scheduler_(scheduler), once_(once) {
    const RuntimeLock locked(scheduler);
    while (scheduler.isHeld(once)) scheduler.waitOn({HostWait::Once, once, caller}, kForever);
    scheduler.noteHeld(once);
  }
  RunningOnce(const RunningOnce&) = delete;
  RunningOnce& operator=(const RunningOnce&) = delete;
  ~RunningOnce() {
    const RuntimeLock locked(scheduler_);
    scheduler_.noteReleased(once_);
  }

 private:
  ControlledScheduler& scheduler_;
  const pthread_once_t* once_;
};

}  // namespace

namespace hsareplay::mock {

int acquire(ControlledScheduler& scheduler, pthread_mutex_t* mutex, Word caller, Nanoseconds deadline) {
  for (;;) {
    if (const int result = HSAREPLAY_REAL(pthread_mutex_trylock)(mutex); result != EBUSY) return result;
    constexpr int kKindBits = 3;
    if ((mutex->__data.__kind & kKindBits) == PTHREAD_MUTEX_ERRORCHECK &&
        mutex->__data.__owner == kernel::threadId())
      return EDEADLK;
    auto parking = parkingIf(isShared(mutex), mutex->__data.__lock);
    if (!scheduler.waitOn({HostWait::Mutex, mutex, caller, parking ? &*parking : nullptr}, deadline))
      return ETIMEDOUT;
  }
}

int release(ControlledScheduler& scheduler, pthread_mutex_t* mutex) {
  const int result = HSAREPLAY_REAL(pthread_mutex_unlock)(mutex);
  scheduler.notify(mutex);
  if (isShared(mutex)) scheduler.announce();
  return result;
}

}  // namespace hsareplay::mock

HSAREPLAY_INTERPOSE int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  return lockMutexUntil(HSAREPLAY_CALLER, mutex, CLOCK_REALTIME, nullptr);
}

HSAREPLAY_INTERPOSE int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                                                const timespec* time) noexcept {
  return lockMutexUntil(HSAREPLAY_CALLER, mutex, clock, time);
}

HSAREPLAY_INTERPOSE int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* time) noexcept {
  return lockMutexUntil(HSAREPLAY_CALLER, mutex, CLOCK_REALTIME, time);
}

HSAREPLAY_INTERPOSE int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  if (ControlledScheduler::inControl(HSAREPLAY_CALLER) == nullptr)
    return triedOutside(mutex, HSAREPLAY_REAL(pthread_mutex_trylock)(mutex));
  return tryLock(HSAREPLAY_CALLER,
                 [&](ControlledScheduler*) { return HSAREPLAY_REAL(pthread_mutex_trylock)(mutex); });
}

HSAREPLAY_INTERPOSE int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(HSAREPLAY_CALLER);
  if (mutex == tAllocatorsMutex) {
    tAllocatorsMutex = nullptr;
    scheduler = nullptr;
  }
  if (scheduler == nullptr) return unlocked(mutex, HSAREPLAY_REAL(pthread_mutex_unlock)(mutex));
  const RuntimeLock locked(*scheduler, mutex);
  return release(*scheduler, mutex);
}

#define HSAREPLAY_READ_WRITE_LOCK(kind, mode)                                                                \
  HSAREPLAY_INTERPOSE int pthread_rwlock_##kind##lock(pthread_rwlock_t* lock) noexcept {                     \
    return lockReadWriteUntil(HSAREPLAY_CALLER, lock, mode, CLOCK_REALTIME, nullptr);                        \
  }                                                                                                          \
  HSAREPLAY_INTERPOSE int pthread_rwlock_timed##kind##lock(pthread_rwlock_t* lock,                           \
                                                           const timespec* time) noexcept {                  \
    return lockReadWriteUntil(HSAREPLAY_CALLER, lock, mode, CLOCK_REALTIME, time);                           \
  }                                                                                                          \
  HSAREPLAY_INTERPOSE int pthread_rwlock_clock##kind##lock(pthread_rwlock_t* lock, clockid_t clock,          \
                                                           const timespec* time) noexcept {                  \
    return lockReadWriteUntil(HSAREPLAY_CALLER, lock, mode, clock, time);                                    \
  }                                                                                                          \
  HSAREPLAY_INTERPOSE int pthread_rwlock_try##kind##lock(pthread_rwlock_t* lock) noexcept {                  \
    return tryLock(HSAREPLAY_CALLER,                                                                         \
                   [&](ControlledScheduler* scheduler) { return tryReadWriteLock(scheduler, lock, mode); }); \
  }
HSAREPLAY_READ_WRITE_LOCK(rd, LockMode::Read)
HSAREPLAY_READ_WRITE_LOCK(wr, LockMode::Write)

HSAREPLAY_INTERPOSE int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(HSAREPLAY_CALLER);
  if (scheduler == nullptr) return unlocked(lock, HSAREPLAY_REAL(pthread_rwlock_unlock)(lock));
  const RuntimeLock locked(*scheduler);
  scheduler->noteReleased(lock);
  const int result = HSAREPLAY_REAL(pthread_rwlock_unlock)(lock);
  if (lock->__data.__shared != 0) scheduler->announce();
  return result;
}

HSAREPLAY_INTERPOSE int pthread_spin_lock(pthread_spinlock_t* lock) noexcept {
  if (ControlledScheduler::inControl(HSAREPLAY_CALLER) == nullptr)
    return HSAREPLAY_REAL(pthread_spin_lock)(lock);
  while (pthread_spin_trylock(lock) == EBUSY) {
  }
  return 0;
}

HSAREPLAY_INTERPOSE int pthread_spin_trylock(pthread_spinlock_t* lock) noexcept {
  return tryLock(HSAREPLAY_CALLER,
                 [&](ControlledScheduler*) { return HSAREPLAY_REAL(pthread_spin_trylock)(lock); });
}

HSAREPLAY_INTERPOSE int pthread_once(pthread_once_t* once, void (*function)()) {
  constexpr pthread_once_t kDone = 2;
  ControlledScheduler* scheduler = ControlledScheduler::inControl(HSAREPLAY_CALLER);
  std::optional<RunningOnce> running;
  if (scheduler != nullptr && (__atomic_load_n(once, __ATOMIC_ACQUIRE) & kDone) == 0)
    running.emplace(*scheduler, once, HSAREPLAY_CALLER);
  return HSAREPLAY_REAL(pthread_once)(once, function);
}
