// C11's threads. The C library builds them on its pthread functions, but calls those directly.
#include <threads.h>

#include "mock_hsa/scheduler/interposition.h"

namespace {

int c11Result(int error) {
  switch (error) {
    case 0: return thrd_success;
    case ETIMEDOUT: return thrd_timedout;
    case EBUSY: return thrd_busy;
    case ENOMEM: return thrd_nomem;
    default: return thrd_error;
  }
}

pthread_mutex_t* asPthread(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* asPthread(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

}  // namespace

HSAREPLAY_INTERPOSE int thrd_create(thrd_t* thread, thrd_start_t start, void* argument) {
  // The result travels in the same register, and thrd_join reads its lower half only.
  return c11Result(pthread_create(
      thread, nullptr, reinterpret_cast<void* (*)(void*)>(reinterpret_cast<void (*)()>(start)), argument));
}

HSAREPLAY_INTERPOSE int thrd_join(thrd_t thread, int* result) {
  void* returned = nullptr;
  const int error = pthread_join(thread, &returned);
  if (result != nullptr) *result = static_cast<int>(hsareplay::toWord(returned));
  return c11Result(error);
}

HSAREPLAY_INTERPOSE int thrd_sleep(const timespec* length, timespec* left) {
  const int error = clock_nanosleep(CLOCK_REALTIME, 0, length, left);
  return error == 0 || error == EINTR ? -static_cast<int>(error != 0) : -2;
}

HSAREPLAY_INTERPOSE void thrd_yield() { sched_yield(); }

HSAREPLAY_INTERPOSE void call_once(once_flag* flag, void (*function)()) {
  pthread_once(&flag->__data, function);
}

HSAREPLAY_INTERPOSE int mtx_lock(mtx_t* mutex) { return c11Result(pthread_mutex_lock(asPthread(mutex))); }
HSAREPLAY_INTERPOSE int mtx_trylock(mtx_t* mutex) {
  return c11Result(pthread_mutex_trylock(asPthread(mutex)));
}
HSAREPLAY_INTERPOSE int mtx_unlock(mtx_t* mutex) { return c11Result(pthread_mutex_unlock(asPthread(mutex))); }
HSAREPLAY_INTERPOSE int mtx_timedlock(mtx_t* mutex, const timespec* time) {
  return c11Result(pthread_mutex_timedlock(asPthread(mutex), time));
}

HSAREPLAY_INTERPOSE int cnd_signal(cnd_t* condition) {
  return c11Result(pthread_cond_signal(asPthread(condition)));
}
HSAREPLAY_INTERPOSE int cnd_broadcast(cnd_t* condition) {
  return c11Result(pthread_cond_broadcast(asPthread(condition)));
}
HSAREPLAY_INTERPOSE int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return c11Result(pthread_cond_wait(asPthread(condition), asPthread(mutex)));
}
HSAREPLAY_INTERPOSE int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* time) {
  return c11Result(pthread_cond_timedwait(asPthread(condition), asPthread(mutex), time));
}
