#include "mock_hsa/supervision.h"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>

#include "mock_hsa/crash_watch.h"
#include "mock_hsa/process_port.h"
#include "mock_hsa/schedule_server.h"

namespace hsareplay::mock {
namespace {

constexpr int kViolationStatus = 1;
constexpr int kHangStatus = 124;

void sayUnbuffered(const std::string& message) {
  const std::string line = fmt::format("hsareplay: {}\n", message);
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

// Exit handlers would run into the same trouble, but what the program has printed should not be lost.
[[noreturn]] void endProcess(const RunFile* run, const Notice& notice, const std::string& inShort,
                             int status) {
  if (::ftrylockfile(stdout) == 0) static_cast<void>(::fflush_unlocked(stdout));
  if (run == nullptr || !run->tell(notice)) sayUnbuffered(inShort);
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
  static const RunFile* run = nullptr;
  context = &process.context();
  if (std::optional<RunFile> opened = RunFile::open()) run = new RunFile(std::move(*opened));
  const Inside inside(context->scheduler());
  if (run == nullptr || !run->replays()) {
    context->onViolation = [&process](const trace::Violation& violation) {
      endProcess(run, {Verdict::Violation, process.describeScene(), violation},
                 "violation: " + violation.message, kViolationStatus);
    };
  }
  if (run == nullptr) return;

  context->setScript(run->script());
  const auto claimTally = [] {
    if (Tally* tally = run->claimTally()) context->countInto(*tally);
  };
  claimTally();
  pthread_atfork(nullptr, nullptr, claimTally);
  process.onBeginSchedule = [claimTally] {
    if (serveSchedules(run->screening(), context->scheduler())) claimTally();
  };
  process.beginsAtLoad = !run->replays();

  if (std::getenv(kSeedVariable) != nullptr) watchForCrashes(*context, *run);

  const auto onHang = [&process] {
    endProcess(run, {Verdict::Hang, process.describeScene()}, "hang: nothing can go on", kHangStatus);
  };
  // In a replay, this is for what happens at exit, when the engine has finished.
  context->scheduler().onStall(onHang, context->script().hangTimeout);
  context->scheduler().excuseStallsWhile([&process] { return waitsForSigquit(process); });
  if (!run->replays()) context->onLivelock = onHang;
  context->scheduler().onLossOfControl([told = false](const std::string& why) mutable {
    if (!std::exchange(told, true)) run->tell({.message = why, .lostControl = true});
  });
}

}  // namespace hsareplay::mock
