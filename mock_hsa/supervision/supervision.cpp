#include "mock_hsa/supervision/supervision.h"

#include <fmt/core.h>
#include <poll.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "mock_hsa/process/launch.h"
#include "mock_hsa/scheduler/stalls/hidden_handlers.h"
#include "mock_hsa/scheduler/stalls/host_kernel_threads.h"
#include "mock_hsa/supervision/exit_note.h"
#include "mock_hsa/supervision/refusal.h"
#include "os/error.h"
#include "os/process/system_calls.h"
#include "protocol/exit_status.h"
#include "protocol/run_file.h"

namespace hsareplay::mock {
namespace {

// Global, for the handlers of signals and forks.
Process* gProcess = nullptr;
Context* gContext = nullptr;
const protocol::RunFile* gRun = nullptr;  // Null without a supervisor.

void sayUnbuffered(const std::string& message) {
  const std::string line = fmt::format("hsareplay: {}\n", message);
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

// A process that ended sooner would release those that wait for it, and their reports would not show the
// hang.
void awaitOtherReports(protocol::StallBoard& board, Word processes) {
  // One of them may have been killed.
  constexpr Nanoseconds kPatience = 60 * kSecond;
  constexpr Nanoseconds kPause = 1'000'000;
  const Word hangs = board.hangs;
  if (++board.heard >= processes) {
    board.heard = 0;
    ++board.hangs;
  }
  for (Nanoseconds waited = 0; board.hangs == hangs && waited < kPatience; waited += kPause)
    kernel::sleep(kPause);
}

std::vector<CollectiveCall> collectivesSoFar() {
  std::vector<CollectiveCall> calls;
  const auto add = [](const CollectiveCall& call, void* to) {
    static_cast<decltype(calls)*>(to)->push_back(call);
  };
  if (hsareplay_spans_collectives != nullptr) hsareplay_spans_collectives(add, &calls);
  return calls;
}

// Other ranks may hang in a call that this one never made.
void tellCollectivesAtExit() {
  if (std::vector<CollectiveCall> calls = collectivesSoFar(); !calls.empty())
    gRun->tell({.collectives = std::move(calls)});
}

// A program may release things in any of its destructors. A handler that is registered while those run comes
// after the last of them.
[[gnu::destructor]] void finishChecksLast() {
  if (gRun != nullptr && gContext->script().checks.any())
    ::on_exit([](int /*status*/, void* /*data*/) { gProcess->finishChecksAtExit(); }, nullptr);
}

// Exit handlers would run into the same trouble, but what the program has printed should not be lost.
[[noreturn]] void endProcess(const protocol::ProcessResult& result, const std::string& inShort, int status) {
  // A full pipe may be the very cause of the hang.
  if (pollfd output{STDOUT_FILENO, POLLOUT, 0}; ::poll(&output, 1, 0) > 0 && ::ftrylockfile(stdout) == 0)
    static_cast<void>(::fflush_unlocked(stdout));
  if (gRun == nullptr || !gRun->tell(result)) sayUnbuffered(inShort);
  if (gRun != nullptr && result.hungProcesses > 1)
    awaitOtherReports(gRun->stallBoard(), result.hungProcesses);
  ::_exit(status);
}

bool waitsForSigquit(Process& process) {
  struct sigaction action{};
  if (!process.context().debugger().isAnnounced || ::sigaction(SIGQUIT, nullptr, &action) != 0 ||
      action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || process.listKernels().empty())
    return false;
  static bool isSaid = false;
  if (!std::exchange(isSaid, true))
    sayUnbuffered(fmt::format(
        "process {0} hangs, and is left to its debug agent: kill -QUIT {0} lists its waves", ::getpid()));
  return true;
}

// The heap may be what is broken, so nothing here allocates.
void onCrash(int number, siginfo_t* info, void* /*registers*/) {
  const std::optional<std::uint32_t> held = gContext->scheduler().holdStill();
  if (const auto self = callerRunsHostKernels() ? protocol::kHostKernelThread : held) {
    protocol::Crash crash{.signal = number,
                          .tid = kernel::threadId(),
                          .thread = *self,
                          .call = Callers::latestExport(),
                          .inheritedRuntime = gProcess->isInherited()};
    const Callers::Ranges& toolCode = gProcess->toolCode();
    for (std::size_t i = 0; i < std::min(toolCode.size(), crash.toolCode.size()); ++i)
      crash.toolCode.at(i) = {toolCode[i].first, toolCode[i].second};
    auto* other = crash.otherCalls.begin();
    std::uint32_t thread = 0;
    for (const ThreadRecord& record : gContext->threads()) {
      if (record.runsHandlers) crash.handlerThread = thread;
      if (thread++ == *self) {
        crash.callback = record.handler;
        if (record.call) crash.call = record.call;
      } else if (record.call && other != crash.otherCalls.end()) {
        *other++ = record.call;
      }
    }
    gRun->tell(crash);
  }
  // A fault happens again on return, now with the default action.
  if (info->si_code <= 0) static_cast<void>(std::raise(number));
}

// Holds a process still when it crashes, so that its supervisor can see where. Leaves alone the
// signals that already have a handler.
void watchForCrashes() {
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT})
    installHiddenHandler(number, onCrash, SA_RESETHAND);
}

// After the program's exit handlers and static destructors, which may still submit work.
[[gnu::destructor]] void endPlayback() {
  if (gProcess != nullptr) gProcess->endPlayback();
}

void wakeOtherSide(protocol::ForkServerState& forkServer, protocol::ForkServerState::Phase phase) {
  forkServer.phase = phase;
  kernel::call(SYS_futex, reinterpret_cast<long>(&forkServer.phase), FUTEX_WAKE, 1);
}

// The command's side of protocol/fork_server.h. Returns true in each fork, and false in a process that is not
// to serve. It does not allocate, so that a fork has the addresses of a plain run.
bool serveSchedules(protocol::ForkServerState& forkServer, Scheduler& scheduler) {
  if (forkServer.phase != protocol::ForkServerState::Wanted) return false;
  while (forkServer.server == 0) kernel::call(SYS_sched_yield);
  if (forkServer.server != ::getpid()) return false;
  if (!scheduler.isUntouched()) return wakeOtherSide(forkServer, protocol::ForkServerState::Declined), false;
  for (;;) {
    wakeOtherSide(forkServer, protocol::ForkServerState::Ready);
    while (forkServer.phase == protocol::ForkServerState::Ready)
      kernel::call(SYS_futex, reinterpret_cast<long>(&forkServer.phase), FUTEX_WAIT,
                   protocol::ForkServerState::Ready);
    const pid_t fork = scheduler.forkWith(forkServer.seed, forkServer.strategy);
    if (fork == 0) return true;
    if (fork < 0 || TEMP_FAILURE_RETRY(::waitpid(fork, &forkServer.waitStatus, 0)) != fork) ::_exit(1);
  }
}

}  // namespace

void startSupervision(Process& process) {
  gProcess = &process;
  gContext = &process.context();
  protocol::Launch& launch = *process.launch();
  try {
    if (std::optional<protocol::RunFile> opened = protocol::RunFile::open()) {
      gRun = new protocol::RunFile(std::move(*opened));
      launch = gRun->launch();
      setSwitchesOfRank(launch);
    }
  } catch (const Error& error) {
    // Going on would run the program on the wrong machine, and without its tools and faults.
    sayUnbuffered(error.what());
    ::_exit(kExitBadInput);
  }
  pthread_atfork(nullptr, nullptr, [] { gProcess->noteFork(); });
  const RuntimeLock lock(gContext->scheduler());
  if (!launch.replay) {
    gContext->onViolation = [&process](const protocol::Violation& violation) {
      endProcess({protocol::Verdict::Violation, process.takeSnapshot(), violation},
                 "violation: " + violation.message, kExitFinding);
    };
  }
  gContext->onDivergence = [&process](protocol::ProcessResult result) {
    std::vector<protocol::HangSnapshot::Thread>& threads =
        result.snapshot.emplace(process.takeSnapshot()).threads;
    // A free run's snapshot lacks the thread that takes it, which here is usually the one that diverged.
    const std::int32_t tid = kernel::threadId();
    if (std::ranges::none_of(threads, [&](const auto& thread) { return thread.host.tid == tid; }))
      threads.insert(threads.begin(),
                     {.host = {.number = gContext->scheduler().currentThreadNumber(), .tid = tid},
                      .outer = gContext->site()});
    endProcess(result, "diverged: the program departs from its recording", kExitFinding);
  };
  if (gRun == nullptr) return;

  gContext->runsInRealTime = !gRun->isScheduled();
  gContext->setScript(launch.script);
  process.onFindings = [](const protocol::ProcessResult& result) { gRun->tell(result); };
  gContext->sharedBuffers().useFileOfCommand(gRun->sharedBuffers(), gRun->isScheduled());
  const auto claimCounters = [] {
    protocol::RunCounters* counters = gRun->claimCounters();
    if (counters == nullptr) return;
    counters->process = {.pid = ::getpid(), .parent = ::getppid(), .rank = Rank::ofThisProcess()};
    std::string_view(program_invocation_short_name)
        .copy(counters->process.program.data(), counters->process.program.size() - 1);
    gContext->countInto(*counters);
  };
  gContext->countJobInto(gRun->jobCounters());
  ::on_exit([](int status, void*) { hsareplay_mock_note_exit(status); }, nullptr);
  claimCounters();
  pthread_atfork(nullptr, nullptr, claimCounters);
  process.onBeginSchedule = [claimCounters] {
    if (serveSchedules(gRun->forkServer(), gContext->scheduler())) claimCounters();
  };
  process.beginsAtLoad = !launch.replay;

  watchForCrashes();
  static_cast<void>(std::atexit(tellCollectivesAtExit));

  const auto onHang = [&process] {
    endProcess({.verdict = protocol::Verdict::Hang,
                .snapshot = process.takeSnapshot(),
                .hungProcesses = gContext->scheduler().stalledProcesses(),
                .collectives = collectivesSoFar()},
               "hang: nothing can go on", kExitHang);
  };
  // In a replay, this is for what happens at exit, when the engine has finished.
  gContext->scheduler().onStall(onHang, gContext->script().hangTimeout);
  gContext->scheduler().stallBoard = &gRun->stallBoard();
  gContext->scheduler().dependsOnPeers =
      std::ranges::any_of(launch.script.kernels, [](const protocol::KernelRule& rule) {
        return rule.behaviour == protocol::KernelRule::Behaviour::Collective;
      });
  gContext->scheduler().isJoiningPeers = [] {
    const Span* call =
        hsareplay_spans_rccl_call_of != nullptr ? hsareplay_spans_rccl_call_of(::getpid()) : nullptr;
    return call != nullptr && call->is(SpanRole::Join);
  };
  gContext->scheduler().excusesStall = [&process] { return waitsForSigquit(process); };
  if (!launch.replay) gContext->onLivelock = onHang;
  gContext->scheduler().onLossOfControl = [told = false](const std::string& why) mutable {
    if (!std::exchange(told, true)) gRun->tell({.message = why, .lostControl = true});
  };
}

}  // namespace hsareplay::mock

void hsareplay_mock_note_exit(int status) {
  using namespace hsareplay::mock;
  // The child of a vfork has its parent's record.
  if (gRun == nullptr || gContext->counters().process.pid != ::getpid()) return;
  gContext->counters().process.waitStatus = W_EXITCODE(status & 0xff, 0);
  gContext->counters().process.exitOrder = ++gRun->jobCounters().exits;
}

void hsareplay_mock_refuse_input() {
  using namespace hsareplay;
  try {
    if (const std::optional<protocol::RunFile> run = protocol::RunFile::open()) run->tell({.badInput = true});
  } catch (const std::exception& error) {
    mock::sayUnbuffered(error.what());
  }
  ::_exit(kExitBadInput);
}
