// Tells the program that a signal has its default action, where one of the mock's handlers stands in for
// that.
#include <dlfcn.h>

#include <atomic>

#include "mock_hsa/scheduler/stalls/hidden_handlers.h"

namespace {

constinit std::atomic<decltype(&::sigaction)> gNextSigaction{nullptr};
constinit std::atomic<decltype(&::signal)> gNextSignal{nullptr};

// At start-up, because a signal handler may call these functions, and must not call dlsym. Another library's
// constructor can come first.
[[gnu::constructor]] void findNextFunctions() {
  if (gNextSignal != nullptr) return;
  gNextSigaction = reinterpret_cast<decltype(&::sigaction)>(::dlsym(RTLD_NEXT, "sigaction"));
  gNextSignal = reinterpret_cast<decltype(&::signal)>(::dlsym(RTLD_NEXT, "signal"));
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int sigaction(int number, const struct sigaction* action,
                                                        struct sigaction* previous) noexcept {
  findNextFunctions();
  const int result = gNextSigaction.load()(number, action, previous);
  if (result == 0 && previous != nullptr && hsareplay::mock::isHiddenHandler(*previous)) *previous = {};
  return result;
}

extern "C" [[gnu::visibility("default")]] sighandler_t signal(int number, sighandler_t handler) noexcept {
  findNextFunctions();
  struct sigaction before{};
  const bool isHidden =
      gNextSigaction.load()(number, nullptr, &before) == 0 && hsareplay::mock::isHiddenHandler(before);
  const sighandler_t previous = gNextSignal.load()(number, handler);
  return isHidden && previous != SIG_ERR ? SIG_DFL : previous;
}
