// What the numbers of signals mean.
#pragma once

#include <array>
#include <csignal>

namespace hsareplay {

// As sigabbrev_np(), which glibc has only since 2.32: "KILL" for SIGKILL. Null for a real-time signal, and
// for a number that is no signal.
constexpr const char* signalAbbreviation(int number) {
  constexpr std::array<const char*, 32> kNames{
      nullptr, "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1",
      "SEGV",  "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN",
      "TTOU",  "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  return static_cast<unsigned>(number) < kNames.size() ? kNames[number] : nullptr;
}

// The other signals come from outside, or from a timer or a limit.
constexpr bool isSignalOfCrash(int number) {
  return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE || number == SIGABRT ||
         number == SIGTRAP || number == SIGSYS;
}

}  // namespace hsareplay
