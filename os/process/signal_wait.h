// For a process that has things to clear up before it ends.
#pragma once

#include <algorithm>
#include <chrono>
#include <csignal>

#include "os/process/system_calls.h"

namespace hsareplay {

// While it exists, the signals that ask this process to end are put off.
class SignalWait {
 public:
  SignalWait() {
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
    sigemptyset(&awaited_);
    for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE})
      sigaddset(&awaited_, number);
    pthread_sigmask(SIG_BLOCK, &awaited_, &previous_);
  }
  SignalWait(const SignalWait&) = delete;
  SignalWait& operator=(const SignalWait&) = delete;
  ~SignalWait() {
    if (ending_ != 0) {
      static_cast<void>(std::signal(ending_, SIG_DFL));
      static_cast<void>(std::raise(ending_));
    }
    pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
  }

  // Until a child has ended, or for so long. False if this process is to end, which the destructor sees to.
  bool wait(std::chrono::nanoseconds most) {
    const timespec time =
        kernel::timespecOf(static_cast<std::uint64_t>(std::max<std::int64_t>(most.count(), 0)));
    if (const int number = ::sigtimedwait(&awaited_, nullptr, &time); number > 0 && number != SIGCHLD)
      ending_ = number;
    return ending_ == 0;
  }

 private:
  sigset_t awaited_{};
  sigset_t previous_{};
  int ending_ = 0;
};

}  // namespace hsareplay
