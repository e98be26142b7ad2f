// What the interposed C library functions share. Each one passes straight through unless the calling thread
// is under control.
#pragma once

#include <dlfcn.h>

#include <ctime>

#include "mock_hsa/scheduler/controlled_scheduler.h"

#define HSAREPLAY_INTERPOSE extern "C" [[gnu::visibility("default")]]

// The C library's own function. No guard protects the cache, because guards can block.
#define HSAREPLAY_REAL(name)                                                                  \
  ([] {                                                                                       \
    static std::atomic<void*> cached{nullptr};                                                \
    return reinterpret_cast<decltype(&::name)>(::hsareplay::mock::nextSymbol(cached, #name)); \
  }())

namespace hsareplay::mock {

inline void* nextSymbol(std::atomic<void*>& cached, const char* name) {
  void* symbol = cached.load(std::memory_order_relaxed);
  if (symbol != nullptr) return symbol;
  // The condition variable functions also exist in a version from before 2003.
  symbol = ::dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
  if (symbol == nullptr) symbol = ::dlsym(RTLD_NEXT, name);
  cached.store(symbol, std::memory_order_relaxed);
  return symbol;
}

inline constexpr Nanoseconds kSecond = 1'000'000'000;

// What a clock shows when virtual time is 0: the start of 2025, or an uptime of 1,000 seconds.
constexpr Nanoseconds epochOf(clockid_t clock) {
  switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_TAI: return 1'735'689'600 * kSecond;
    case CLOCK_PROCESS_CPUTIME_ID:
    case CLOCK_THREAD_CPUTIME_ID: return 0;
    default: return 1000 * kSecond;
  }
}

constexpr bool isValid(const timespec& time) {
  return time.tv_nsec >= 0 && time.tv_nsec < static_cast<long>(kSecond);
}

// Centuries are as good as for ever, and would overflow.
constexpr Nanoseconds nanosecondsOf(const timespec& time) {
  if (time.tv_sec < 0) return 0;
  const auto seconds = static_cast<Nanoseconds>(time.tv_sec);
  return seconds >= kForever / kSecond / 4 ? kForever
                                           : seconds * kSecond + static_cast<Nanoseconds>(time.tv_nsec);
}

inline Nanoseconds deadlineAt(clockid_t clock, const timespec* time) {
  const Nanoseconds shown = time == nullptr ? kForever : nanosecondsOf(*time);
  return shown == kForever ? kForever : shown - std::min(shown, epochOf(clock));
}

inline Nanoseconds deadlineAfter(Scheduler& scheduler, const timespec* length) {
  const Nanoseconds nanoseconds = length == nullptr ? kForever : nanosecondsOf(*length);
  return nanoseconds == kForever ? kForever : scheduler.now() + nanoseconds;
}

}  // namespace hsareplay::mock
