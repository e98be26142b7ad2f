#include "mock_hsa/supervision/supervision.h"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>

#include "mock_hsa/ports/process_debug_port.h"
#include "mock_hsa/supervision/crash_watch.h"
#include "mock_hsa/supervision/fork_server.h"
#include "mock_hsa/supervision/refusal.h"
#include "os/error.h"
#include "protocol/exit_status.h"

namespace hsareplay::mock {
namespace {

void sayUnbuffered(const std::string& message) {
  const std::string line = fmt::format("hsareplay: {}\n", message);
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

// Exit handlers would run into the same trouble, but what the program has printed should not be lost.
[[noreturn]] void endProcess(const protocol::RunFile* run, const protocol::ProcessResult& result,
                             const std::string& inShort, int status) {
  if (::ftrylockfile(stdout) == 0) static_cast<void>(::fflush_unlocked(stdout));
  if (run == nullptr || !run->tell(result)) sayUnbuffered(inShort);
  ::_exit(status);
}

bool waitsForSigquit(Process& process) {
  struct sigaction action{};
  if (!process.context().debugger().isAnnounced || ::sigaction(SIGQUIT, nullptr, &action) != 0 ||
      action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || runningKernelsOf(process).empty())
    return false;
  static bool isSaid = false;
  if (!std::exchange(isSaid, true))
    sayUnbuffered(fmt::format(
        "process {0} hangs, and is left to its debug agent: kill -QUIT {0} lists its waves", ::getpid()));
  return true;
}

}  // namespace

void startSupervision(Process& process) {
  static Context* context = nullptr;
  static const protocol::RunFile* run = nullptr;
  context = &process.context();
  protocol::Launch& launch = *process.launch();
  try {
    if (std::optional<protocol::RunFile> opened = protocol::RunFile::open()) {
      run = new protocol::RunFile(std::move(*opened));
      launch = run->launch();
    }
  } catch (const Error& error) {
    // Going on would run the program on the wrong machine, and without its tools and faults.
    sayUnbuffered(error.what());
    ::_exit(kExitBadInput);
  }
  const RuntimeLock lock(context->scheduler());
  if (!launch.replay) {
    context->onViolation = [&process](const protocol::Violation& violation) {
      endProcess(run, {protocol::Verdict::Violation, process.takeSnapshot(), violation},
                 "violation: " + violation.message, kExitFinding);
    };
  }
  if (run == nullptr) return;

  context->setScript(launch.script);
  const auto claimCounters = [] {
    if (protocol::RunCounters* counters = run->claimCounters()) context->countInto(*counters);
  };
  claimCounters();
  pthread_atfork(nullptr, nullptr, claimCounters);
  process.onBeginSchedule = [claimCounters] {
    if (serveSchedules(run->forkServer(), context->scheduler())) claimCounters();
  };
  process.beginsAtLoad = !launch.replay;

  if (run->isScheduled()) watchForCrashes(*context, *run);

  const auto onHang = [&process] {
    endProcess(run, {protocol::Verdict::Hang, process.takeSnapshot()}, "hang: nothing can go on", kExitHang);
  };
  // In a replay, this is for what happens at exit, when the engine has finished.
  context->scheduler().onStall(onHang, context->script().hangTimeout);
  context->scheduler().excuseStallsWhile([&process] { return waitsForSigquit(process); });
  if (!launch.replay) context->onLivelock = onHang;
  context->scheduler().onLossOfControl([told = false](const std::string& why) mutable {
    if (!std::exchange(told, true)) run->tell({.message = why, .lostControl = true});
  });
}

}  // namespace hsareplay::mock

void hsareplay_mock_refuse_input() {
  using namespace hsareplay;
  try {
    if (const std::optional<protocol::RunFile> run = protocol::RunFile::open()) run->tell({.badInput = true});
  } catch (const std::exception& error) {
    mock::sayUnbuffered(error.what());
  }
  ::_exit(kExitBadInput);
}
