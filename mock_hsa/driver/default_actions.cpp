// Tells the program that a signal has its default action, where one of the mock's handlers stands in for
// that.
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <utility>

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

// The mock's handlers that the program has replaced. LLVM, which HIP loads, handles a crash by putting back
// the action that it found and crashing again.
std::array<struct sigaction, NSIG> gReplaced{};

const struct sigaction* replacedHandlerOf(int number) {
  const auto index = static_cast<std::size_t>(number);
  return index < gReplaced.size() && hsareplay::mock::isHiddenHandler(gReplaced.at(index))
             ? &gReplaced.at(index)
             : nullptr;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int sigaction(int number, const struct sigaction* action,
                                                        struct sigaction* previous) noexcept {
  findNextFunctions();
  if (action != nullptr && action->sa_handler == SIG_DFL && replacedHandlerOf(number) != nullptr)
    action = replacedHandlerOf(number);
  struct sigaction before{};
  if (gNextSigaction.load()(number, action, &before) != 0) return -1;
  if (hsareplay::mock::isHiddenHandler(before))
    gReplaced.at(static_cast<std::size_t>(number)) = std::exchange(before, {});
  if (previous != nullptr) *previous = before;
  return 0;
}

extern "C" [[gnu::visibility("default")]] sighandler_t signal(int number, sighandler_t handler) noexcept {
  findNextFunctions();
  struct sigaction before{};
  if (sigaction(number, nullptr, &before) != 0 || gNextSignal.load()(number, handler) == SIG_ERR)
    return SIG_ERR;
  if (handler == SIG_DFL && replacedHandlerOf(number) != nullptr)
    gNextSigaction.load()(number, replacedHandlerOf(number), nullptr);
  return before.sa_handler;
}
