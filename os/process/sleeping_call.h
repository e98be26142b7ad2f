// The system call in which a thread sleeps.
#pragma once

#include "os/process/thread_status.h"
#include "os/types.h"

namespace hsareplay {

struct SleepingCall {
  explicit SleepingCall(std::int32_t tid, const std::string& process = "self") {
    const std::string text = kernel::readTaskFile(process, tid, "syscall");
    char* rest = nullptr;
    if (const long found = std::strtol(text.c_str(), &rest, 10); rest != text.c_str()) number = found;
    if (number < 0) return;
    for (Word& argument : arguments) argument = std::strtoull(rest, &rest, 16);
    stackPointer = std::strtoull(rest, &rest, 16);
    place = std::strtoull(rest, &rest, 16);
  }

  bool hasTimeout() const {
    switch (number) {
      case SYS_nanosleep:
      case SYS_clock_nanosleep:
      case SYS_restart_syscall: return true;
      case SYS_select:
      case SYS_pselect6: return arguments[4] != 0;
      case SYS_poll: return static_cast<int>(arguments[2]) >= 0;
      case SYS_epoll_wait:
      case SYS_epoll_pwait: return static_cast<int>(arguments[3]) >= 0;
      case SYS_ppoll:
      case SYS_rt_sigtimedwait: return arguments[2] != 0;
      case SYS_futex:
      case SYS_semtimedop: return arguments[3] != 0;
      default: return false;
    }
  }

  // select and poll are sleeps too, when they have a timeout and no descriptor.
  bool isPlainSleep() const {
    switch (number) {
      case SYS_nanosleep:
      case SYS_clock_nanosleep: return true;
      case SYS_select:
      case SYS_pselect6: return arguments[0] == 0 && hasTimeout();
      case SYS_poll:
      case SYS_ppoll: return arguments[1] == 0 && hasTimeout();
      default: return false;
    }
  }

  // Its first argument is then a descriptor.
  bool reads() const {
    return number == SYS_read || number == SYS_readv || number == SYS_recvfrom || number == SYS_recvmsg;
  }
  bool writes() const {
    return number == SYS_write || number == SYS_writev || number == SYS_sendto || number == SYS_sendmsg;
  }
  bool awaitsChild() const { return number == SYS_wait4 || number == SYS_waitid; }

  long number = -1;  // Negative if the thread runs, or the system does not tell.
  std::array<Word, 6> arguments{};
  Word stackPointer = 0;
  Word place = 0;
};

}  // namespace hsareplay
