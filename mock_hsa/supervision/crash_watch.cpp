#include "mock_hsa/supervision/crash_watch.h"

#include <csignal>

#include "os/process/system_calls.h"

namespace hsareplay::mock {
namespace {

Context* gCrashContext = nullptr;
const protocol::RunFile* gCrashRun = nullptr;

// The heap may be what is broken, so nothing here allocates.
void onCrash(int number, siginfo_t* info, void* /*registers*/) {
  if (const std::optional<std::uint32_t> self = gCrashContext->scheduler().holdStill()) {
    protocol::Crash crash{.signal = number, .tid = kernel::threadId(), .thread = *self};
    auto* other = crash.otherCalls.begin();
    std::uint32_t thread = 0;
    for (const ThreadRecord& record : gCrashContext->threads()) {
      if (record.runsHandlers) crash.handlerThread = thread;
      if (thread++ == *self) {
        crash.callback = record.handler;
      } else if (record.call && other != crash.otherCalls.end()) {
        *other++ = record.call;
      }
    }
    gCrashRun->tell(crash);
  }
  // A fault happens again on return, now with the default action.
  if (info->si_code <= 0) static_cast<void>(std::raise(number));
}

}  // namespace

void watchForCrashes(Context& context, const protocol::RunFile& run) {
  gCrashContext = &context;
  gCrashRun = &run;
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    struct sigaction action{};
    if (::sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = onCrash;
    action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
    ::sigaction(number, &action, nullptr);
  }
}

}  // namespace hsareplay::mock
