#include "harness/supervision/supervisor.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <list>

#include "diagnosis/explain.h"
#include "diagnosis/recorded/recorded_process.h"
#include "harness/supervision/process_stacks.h"
#include "os/local_socket.h"
#include "os/process/thread_status.h"
#include "protocol/exit_status.h"

namespace hsareplay::harness {
namespace {

using Clock = std::chrono::steady_clock;

// The other signals come from outside, or from a timer or a limit.
bool isSignalOfCrash(int number) {
  return std::ranges::count(std::array{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS}, number) >
         0;
}

bool isAwaitedByParent(pid_t process) {
  const std::optional<pid_t> parent = parentOf(process);
  const long call = parent ? kernel::statusOf(*parent, std::to_string(*parent)).call : -1;
  return call == SYS_wait4 || call == SYS_waitid;
}

class Supervisor {
 public:
  explicit Supervisor(const Supervised& supervised)
      : supervised_(supervised),
        run_(protocol::RunFile::create(supervised.launch, supervised.schedule, supervised.recordsDecisions,
                                       listener_.name())),
        child_(childOptionsOf(supervised, run_)) {}

  diagnosis::Report run() && {
    while (!child_.waitStatus()) serveProcesses();
    // Another thread can exit while the one that has crashed is being looked at.
    const int status = commandsCrashSignal_.value_or(child_.waitStatus().value_or(0));
    if (const protocol::ScheduleFile* schedule = run_.schedule()) {
      report_.seed = schedule->seed;
      report_.trail = schedule->trail;
      if (const Word count = schedule->count;
          supervised_.recordsDecisions && count <= schedule->decisions.size())
        report_.decisions.emplace(schedule->decisions.begin(), schedule->decisions.begin() + count);
    }
    report_.interruptedBy = child_.endingSignal();
    report_.exitStatus = exitStatusOf(status);
    report_.timedOut = timedOut_;
    // A replay's process is our own, and has this status only if it refused the trace or a tool.
    report_.badInput = isInputRefused_ || (supervised_.launch.replay && !report_.complete &&
                                           report_.exitStatus == kExitBadInput);
    if (report_.verdict == protocol::Verdict::Ok && timedOut_) {
      report_.verdict = protocol::Verdict::Failed;
      report_.message = "the process was still busy when its time limit ran out, which does not prove a hang";
      report_.backtraces = std::move(stacksAtLimit_);
    } else if (report_.verdict == protocol::Verdict::Ok && report_.exitStatus != 0) {
      describeFailure(status);
    }
    const protocol::RunCounters counters = run_.total();
    if (!report_.complete) {
      report_.digest = counters.digest;
      report_.dispatches = counters.dispatches;
    }
    if (report_.verdict == protocol::Verdict::Failed && counters.overtaking.front() != 0)
      report_.notes.emplace_back(counters.overtaking.data());
    noteUnused(counters);
    if (const auto& [dispatch, option] = supervised_.awaitedDispatch;
        report_.verdict == protocol::Verdict::Ok && report_.dispatches < dispatch)
      report_.unreachedDispatch = fmt::format("{}: dispatch {} never came, as there were only {}", option,
                                              dispatch, report_.dispatches);
    report_.controlled = lossOfControl_.empty();
    if (!report_.controlled) report_.notes.push_back("the seed did not fix the whole run: " + lossOfControl_);
    return std::move(report_);
  }

 private:
  struct Connection {
    LocalListener::Peer peer;
    Buffer bytes;
  };

  // A command may expect its children to crash, so a crash counts only if the command fails.
  void describeFailure(int status) {
    if (WIFSIGNALED(status) && !isSignalOfCrash(WTERMSIG(status))) {
      report_.verdict = protocol::Verdict::Failed;
      report_.message = diagnosis::endingBy(WTERMSIG(status)) + ", which is not the signal of a crash";
      return;
    }
    const bool crashed = crash_ || WIFSIGNALED(status);
    report_.verdict = crashed ? protocol::Verdict::Crash : protocol::Verdict::Failed;
    report_.message = crashed ? diagnosis::endingBy(WTERMSIG(status))
                              : fmt::format("the process exited with status {}", WEXITSTATUS(status));
    if (!crash_) return;
    report_.message = std::move(crash_->message);
    report_.events = std::move(crash_->events);
    report_.backtraces = std::move(crash_->backtraces);
    std::ranges::move(crash_->notes, std::back_inserter(report_.notes));
  }

  void serveProcesses() {
    std::vector<int> watched{listener_.descriptor()};
    for (const Connection& connection : connections_)
      watched.push_back(connection.peer.connection.descriptor());
    if (supervised_.timeLimit == 0) {
      child_.await(watched);
    } else if (const auto left = std::chrono::nanoseconds(std::min<Word>(supervised_.timeLimit, INT64_MAX)) -
                                 (Clock::now() - start_);
               !child_.await(watched, left) && left.count() <= 0) {
      // The command's parent is the reaper, which also adopts its orphans.
      if (const std::optional<pid_t> reaper = parentOf(child_.pid());
          reaper && supervised_.explains && !timedOut_)
        stacksAtLimit_ = stacksBelow(*reaper);
      timedOut_ = true;
      child_.kill();
    }
    while (std::optional<LocalListener::Peer> peer = listener_.accept()) {
      if (peer->sameUser) connections_.push_back({std::move(*peer), {}});
    }
    connections_.remove_if([&](Connection& connection) { return readResult(connection); });
  }

  // False while there is more to come.
  bool readResult(Connection& connection) {
    std::array<std::uint8_t, 1 << 16> piece{};
    ssize_t size = 0;
    while ((size = ::read(connection.peer.connection.descriptor(), piece.data(), piece.size())) > 0)
      connection.bytes.insert(connection.bytes.end(), piece.begin(), piece.begin() + size);
    if (size < 0) return errno != EAGAIN && errno != EINTR;
    try {
      take(protocol::RunFile::resultIn(connection.bytes), connection.peer.pid);
    } catch (const std::exception&) {
      return true;  // It was killed while it wrote, and its status will say so.
    }
    return true;
  }

  void take(protocol::ProcessResult result, pid_t pid) {
    if (result.badInput) {
      isInputRefused_ = true;
      return;
    }
    if (result.lostControl) {
      if (lossOfControl_.empty()) lossOfControl_ = result.message;
      return;
    }
    if (result.crash && pid == child_.pid()) commandsCrashSignal_ = result.crash->signal;
    if (!supervised_.explains) result.snapshot.reset();
    std::optional<diagnosis::LiveProcess> live;
    if (supervised_.explains && (result.snapshot || result.crash)) live.emplace(pid);
    std::optional<diagnosis::RecordedProcess> recorded;
    if (const auto& replay = supervised_.launch.replay; replay && result.snapshot && !result.violation)
      recorded.emplace(trace::TraceSource::open(replay->trace), *result.snapshot);
    diagnosis::Report found =
        diagnosis::explain(std::move(result), live ? &*live : nullptr, recorded ? &*recorded : nullptr);
    live.reset();
    if (found.verdict == protocol::Verdict::Hang && supervised_.diagnose) supervised_.diagnose(found, pid);
    if (pid != child_.pid() && found.verdict != protocol::Verdict::Ok) {
      const bool holdsUpParent = found.verdict == protocol::Verdict::Hang && isAwaitedByParent(pid);
      found.notes.push_back(fmt::format("it was in a process that the command had started{}",
                                        holdsUpParent ? ", whose parent is in waitpid" : ""));
    }
    if (found.verdict == protocol::Verdict::Crash) {
      crash_ = std::move(found);
      return;
    }
    if (found.verdict != protocol::Verdict::Ok && supervised_.onFinding) supervised_.onFinding(found);
    if (report_.verdict != protocol::Verdict::Ok) return;
    // A replay that went well can still hang at exit.
    if (report_.complete) {
      found.complete = report_.complete;
      found.digest = report_.digest;
      found.dispatches = report_.dispatches;
    }
    report_ = std::move(found);
  }

  // A misspelt kernel name would otherwise go unnoticed.
  void noteUnused(const protocol::RunCounters& counters) {
    std::size_t flag = 0;
    const auto isUnused = [&] {
      const std::size_t next = flag++;
      return next < counters.used.size() && !counters.used.at(next);
    };
    for (const protocol::Fault& fault : supervised_.launch.script.faults) {
      if (!isUnused()) continue;
      if (fault.kind != protocol::Fault::Kind::Dispatch || report_.verdict != protocol::Verdict::Ok) {
        report_.notes.push_back(fmt::format("the fault {} never struck", fault.source));
        continue;
      }
      report_.unreachedDispatch =
          fmt::format("the fault {} never struck: of {} dispatches, {} matched", fault.source,
                      report_.dispatches, fault.nth > 1 ? fmt::format("fewer than {}", fault.nth) : "none");
    }
    for (const protocol::KernelRule& rule : supervised_.launch.script.kernels) {
      if (isUnused() && rule.name != "*")
        report_.notes.push_back(
            fmt::format("{}: no dispatch matched the rule for \"{}\"", rule.source, rule.name));
    }
  }

  const Supervised& supervised_;
  LocalListener listener_{SOCK_STREAM};
  protocol::RunFile run_;
  ChildProcess child_;
  const Clock::time_point start_ = Clock::now();
  bool timedOut_ = false;
  std::vector<diagnosis::Backtrace> stacksAtLimit_;
  std::optional<int> commandsCrashSignal_;
  bool isInputRefused_ = false;
  std::list<Connection> connections_;
  std::string lossOfControl_;
  std::optional<diagnosis::Report> crash_;
  diagnosis::Report report_;
};

}  // namespace

ChildProcess::Options childOptionsOf(const Supervised& supervised, const protocol::RunFile& run) {
  Variables variables = supervised.variables;
  variables[protocol::kRunVariable] = run.path();
  return {.command = supervised.command,
          .body = supervised.body,
          .variables = variables,
          .output = supervised.output,
          .tree = supervised.timeLimit == 0        ? ChildProcess::Tree::Left
                  : supervised.endsTreeOnlyAtLimit ? ChildProcess::Tree::EndsOnRequest
                                                   : ChildProcess::Tree::EndsWithOwner,
          .forwardsSignals = true,
          .fixedAddresses = supervised.schedule.has_value()};
}

diagnosis::Report supervise(const Supervised& supervised) { return Supervisor(supervised).run(); }

}  // namespace hsareplay::harness
