// The POSIX signals that have reached a parked thread. Their handlers run when the thread has the turn again
// and has left the scheduler, so that they are under control, and may jump out of the interrupted call.
#pragma once

#include <ucontext.h>

#include <array>
#include <atomic>
#include <csignal>
#include <span>

namespace hsareplay::mock {

inline void callHandler(const struct sigaction& action, siginfo_t* info, void* context) {
  if ((action.sa_flags & SA_SIGINFO) != 0) return action.sa_sigaction(info->si_signo, info, context);
  action.sa_handler(info->si_signo);
}

// One for each thread. Only empty() is for other threads.
class DeferredSignals {
 public:
  enum class Outcome : std::uint8_t { None, Restarts, Interrupts };

  void begin() { isCollecting_ = true; }
  void end() { isCollecting_ = false; }
  bool empty() const { return count_ == 0 || !isCollecting_; }

  // From a signal handler. False if the handler has to run at once.
  bool add(const siginfo_t& info, const struct sigaction& action) {
    if (!isCollecting_) return false;
    for (std::size_t i = 0; i < count_; ++i) {
      // The kernel, too, keeps only one of each of the standard signals.
      if (signals_.at(i).info.si_signo == info.si_signo && info.si_signo < SIGRTMIN) return true;
    }
    if (count_ == signals_.size()) return false;
    signals_.at(count_++) = {info, action};
    return true;
  }

  // After end().
  Outcome runHandlers() {
    if (count_ == 0) return Outcome::None;
    // A handler may park too.
    auto signals = signals_;
    const std::size_t count = count_.exchange(0);
    Outcome outcome = Outcome::Restarts;
    for (auto& [info, action] : std::span(signals).first(count)) {
      if ((action.sa_flags & SA_RESTART) == 0) outcome = Outcome::Interrupts;
      if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&action.sa_mask, info.si_signo);
      ucontext_t context{};
      context.uc_mcontext.fpregs = &context.__fpregs_mem;
      pthread_sigmask(SIG_BLOCK, &action.sa_mask, &context.uc_sigmask);
      callHandler(action, &info, &context);
      pthread_sigmask(SIG_SETMASK, &context.uc_sigmask, nullptr);
    }
    return outcome;
  }

 private:
  struct Signal {
    siginfo_t info;
    struct sigaction action;
  };

  std::atomic<bool> isCollecting_{false};
  std::atomic<std::size_t> count_{0};
  std::array<Signal, 4> signals_{};
};

}  // namespace hsareplay::mock
