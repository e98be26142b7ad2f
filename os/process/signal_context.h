// Tells whether the calling thread is in a POSIX signal handler, as a rule without a system call.
//
// Linux starts each handler with a fresh floating-point state, and restores the old one afterwards. So
// ordinary code leaves a mark in the x87 condition codes, which no program may rely on across a call, and a
// handler never finds it. A new thread inherits the mark. Only where it is missing is the stack searched for
// the frame that the kernel puts beneath a handler.
#pragma once

#include <cstdint>

namespace hsareplay {

// Leaves the mark if it finds no handler's frame.
bool searchForSignalHandler();

// Takes no lock, allocates nothing and keeps errno.
inline bool isInSignalHandler() {
  constexpr std::uint16_t kMark = 0x4100;  // C3 and C0, which is how fxam describes an empty register.
  std::uint16_t status = 0;
  asm volatile("fnstsw %0" : "=a"(status));
  return (status & kMark) != kMark && searchForSignalHandler();
}

}  // namespace hsareplay
