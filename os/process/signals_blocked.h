#pragma once

#include <csignal>

namespace hsareplay {

// The program's POSIX signals must not be delivered to a thread that it knows nothing about.
// A thread that is started while this exists blocks them all.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

  const sigset_t& previous() const { return previous_; }

 private:
  sigset_t previous_{};
};

}  // namespace hsareplay
