// What the interposed C library functions share. Each one passes straight through unless the calling thread
// is under control.
#pragma once

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "mock_hsa/scheduler/controlled_scheduler.h"
#include "os/process/next_symbol.h"

#define HSAREPLAY_INTERPOSE extern "C" [[gnu::visibility("default")]]

// The C library's own function, or null if the library is too old to have it.
#define HSAREPLAY_REAL(name) reinterpret_cast<decltype(&::name)>(::hsareplay::mock::Real<#name>::find())

// In an interposed function: the place that it was called from.
#define HSAREPLAY_CALLER ::hsareplay::toWord(__builtin_return_address(0))

namespace hsareplay::mock {

using Parking = ControlledScheduler::Parking;

template <std::size_t Size>
struct SymbolName {
  constexpr SymbolName(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size]{};
};

inline void* findReal(const char* name) {
  // Before glibc 2.34, dlsym calls the allocator, which may be the caller.
  if (std::string_view(::gnu_get_libc_version()) < "2.34") return nextSymbol(name);
  // The condition variable functions also exist in a version from before 2003.
  void* symbol = std::string_view(name).starts_with("pthread_cond_")
                     ? ::dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2")
                     : nullptr;
  return symbol != nullptr ? symbol : ::dlsym(RTLD_NEXT, name);
}

// No guard protects the cache, because guards can block. It is filled at start-up too, because a look-up
// takes the loader's lock, which a thread that was switched out may hold.
template <SymbolName Name>
class Real {
 public:
  static void* find() {
    static_cast<void>(&atStartUp);
    void* symbol = cached.load(std::memory_order_relaxed);
    if (symbol != nullptr || isMissing.load(std::memory_order_relaxed)) return symbol;
    symbol = findReal(Name.text);
    isMissing.store(symbol == nullptr, std::memory_order_relaxed);
    cached.store(symbol, std::memory_order_relaxed);
    return symbol;
  }

  static bool isFound() { return cached.load(std::memory_order_relaxed) != nullptr; }

 private:
  static inline std::atomic<void*> cached{nullptr};
  static inline std::atomic<bool> isMissing{false};
  static inline const void* const atStartUp = find();
};

// Sets errno as the functions do that return -1.
inline int asResult(int error) {
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}

// Both need the runtime lock.
int acquire(ControlledScheduler& scheduler, pthread_mutex_t* mutex, Word caller, Nanoseconds deadline);
int release(ControlledScheduler& scheduler, pthread_mutex_t* mutex);

// What a diagnosis calls a wait for an object that processes share.
inline constexpr const char* kWaitInSharedMemory = "futex, on memory that is shared with other processes";

// Whether the mutex is shared between processes. glibc has no function to read this back.
inline bool isShared(const pthread_mutex_t* mutex) { return (mutex->__data.__kind & 128) != 0; }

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

// A time of centuries counts as for ever, because it would overflow.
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
