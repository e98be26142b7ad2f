// System calls made directly, as the C library's own ways to make them are interposed.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <cstdint>
#include <ctime>

namespace hsareplay::kernel {

// Returns the result, or a negated errno.
inline long call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0) {
  long result = number;
  asm volatile("mov %4, %%r10; mov %5, %%r8; mov %6, %%r9; syscall"
               : "+a"(result)
               : "D"(a), "S"(b), "d"(c), "rm"(d), "rm"(e), "rm"(f)
               : "rcx", "r8", "r9", "r10", "r11", "memory");
  return result;
}

inline void futexWait(std::atomic<std::uint32_t>& word, std::uint32_t expected,
                      const timespec* timeout = nullptr) {
  call(SYS_futex, reinterpret_cast<long>(&word), FUTEX_WAIT_PRIVATE, expected,
       reinterpret_cast<long>(timeout));
}

inline timespec timespecOf(std::uint64_t nanoseconds) {
  return {static_cast<time_t>(nanoseconds / 1'000'000'000), static_cast<long>(nanoseconds % 1'000'000'000)};
}

inline std::uint64_t readClock(clockid_t clock) {
  timespec time{};
  call(SYS_clock_gettime, clock, reinterpret_cast<long>(&time));
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<std::uint64_t>(time.tv_nsec);
}

inline void sleep(std::uint64_t nanoseconds) {
  const timespec length = timespecOf(nanoseconds);
  call(SYS_nanosleep, reinterpret_cast<long>(&length));
}

inline std::int32_t threadId() { return static_cast<std::int32_t>(call(SYS_gettid)); }

inline void futexWake(std::atomic<std::uint32_t>& word) {
  call(SYS_futex, reinterpret_cast<long>(&word), FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace hsareplay::kernel
