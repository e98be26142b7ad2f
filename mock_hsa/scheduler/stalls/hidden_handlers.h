// The mock's own handlers of POSIX signals. Programs install a handler only if there is none, or pass a
// signal on to the handler that they found, so they must not see these (mock_hsa/driver/default_actions.cpp).
#pragma once

#include <csignal>

namespace hsareplay::mock {

// A mask that no program has a reason to choose marks the handlers.
inline constexpr int kMarkOfHiddenHandler = 61;

inline bool isHiddenHandler(const struct sigaction& action) {
  return (action.sa_flags & SA_SIGINFO) != 0 && sigismember(&action.sa_mask, kMarkOfHiddenHandler) == 1 &&
         sigismember(&action.sa_mask, kMarkOfHiddenHandler - 1) == 0 &&
         sigismember(&action.sa_mask, kMarkOfHiddenHandler + 1) == 0 &&
         sigismember(&action.sa_mask, SIGWINCH) == 1;
}

// False if the program handles or ignores the signal.
inline bool installHiddenHandler(int number, void (*handler)(int, siginfo_t*, void*), unsigned flags) {
  struct sigaction action{};
  if (::sigaction(number, nullptr, &action) != 0 ||
      (action.sa_handler != SIG_DFL && !isHiddenHandler(action)))
    return false;
  action.sa_sigaction = handler;
  action.sa_flags = static_cast<int>(SA_SIGINFO | flags);
  sigemptyset(&action.sa_mask);
  sigaddset(&action.sa_mask, kMarkOfHiddenHandler);
  sigaddset(&action.sa_mask, SIGWINCH);
  return ::sigaction(number, &action, nullptr) == 0;
}

}  // namespace hsareplay::mock
