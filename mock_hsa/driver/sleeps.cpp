// A free run tells a loop that counts its sleeps from one that waits by the sleeping thread's stack.
// Optimised code keeps the count in a register, so these wrappers save the caller's registers there.
#include <atomic>

#include "os/process/next_symbol.h"

namespace {

// Every parameter of these functions is an integer or a pointer, and the result is an int.
using SleepFunction = int (*)(long, long, long, long, long);

SleepFunction nextSleepFunction(std::atomic<SleepFunction>& cache, const char* name) {
  if (cache == nullptr) cache = reinterpret_cast<SleepFunction>(hsareplay::nextSymbol(name));
  return cache;
}

}  // namespace

// The look-up is made at start-up, or before that for another library's constructor. The empty asm prevents a
// tail call.
#define HSAREPLAY_SLEEP(name, wrapper)                                                              \
  static constinit std::atomic<SleepFunction> wrapper##Next{nullptr};                               \
  [[gnu::constructor]] static void wrapper##AtStartUp() { nextSleepFunction(wrapper##Next, name); } \
  [[gnu::visibility("default")]] int wrapper(long a, long b, long c, long d, long e) __asm__(name); \
  int wrapper(long a, long b, long c, long d, long e) {                                             \
    __builtin_unwind_init();                                                                        \
    const int result = nextSleepFunction(wrapper##Next, name)(a, b, c, d, e);                       \
    asm volatile("");                                                                               \
    return result;                                                                                  \
  }
HSAREPLAY_SLEEP("clock_nanosleep", savingClockNanosleep)
HSAREPLAY_SLEEP("nanosleep", savingNanosleep)
HSAREPLAY_SLEEP("poll", savingPoll)
HSAREPLAY_SLEEP("select", savingSelect)
HSAREPLAY_SLEEP("sem_timedwait", savingSemTimedwait)
HSAREPLAY_SLEEP("sleep", savingSleep)
HSAREPLAY_SLEEP("usleep", savingUsleep)
