#include "harness/supervision/supervisor.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <list>

#include "diagnosis/check_findings.h"
#include "diagnosis/explain.h"
#include "diagnosis/recorded/recorded_process.h"
#include "harness/supervision/host_kernel_notes.h"
#include "harness/supervision/job_watch.h"
#include "harness/supervision/live_job.h"
#include "harness/supervision/process_stacks.h"
#include "harness/supervision/replayed_job.h"
#include "harness/supervision/unplayed_recording.h"
#include "os/local_socket.h"
#include "os/process/signal_names.h"
#include "os/process/thread_status.h"
#include "protocol/exit_status.h"

namespace hsareplay::harness {
namespace {

using Clock = std::chrono::steady_clock;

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
        child_(childOptionsOf(supervised, run_)) {
    if (const auto& replay = supervised.launch.replay; replay && !replay->job.empty())
      replayed_.emplace(*replay, run_);
  }

  diagnosis::Report run() && {
    while (!child_.waitStatus()) serveProcesses();
    reportHang();
    reportUnplayedRecording();
    // A replay's process is our own, and has this status only if it refused the trace or a tool.
    const bool isRefused =
        isInputRefused_ || (supervised_.launch.replay && !report_.complete &&
                            exitStatusOf(child_.waitStatus().value_or(0)) == kExitBadInput);
    if (replayed_ && !isRefused)
      report_ = std::move(*replayed_).finish(supervised_.missingRanks, supervised_.explains);
    if (!supervised_.launch.replay) live_.listIn(report_);
    // Another thread can exit while the one that has crashed is being looked at.
    const int status = commandsCrashSignal_.value_or(child_.waitStatus().value_or(0));
    if (const protocol::ScheduleFile* schedule = run_.schedule()) {
      report_.seed = schedule->seed;
      report_.trail = schedule->trail;
      if (lossOfControl_.empty()) lossOfControl_ = schedule->lossOfControl.data();
      if (const Word count = schedule->count;
          supervised_.recordsDecisions && count <= schedule->decisions.size())
        report_.decisions.emplace(schedule->decisions.begin(), schedule->decisions.begin() + count);
    }
    report_.interruptedBy = child_.endingSignal();
    report_.exitStatus = exitStatusOf(status);
    report_.timedOut = timedOut_;
    report_.badInput = isRefused;
    if (report_.verdict == protocol::Verdict::Ok && timedOut_) {
      report_.verdict = protocol::Verdict::Failed;
      report_.message = "the process was still busy when its time limit ran out, which does not prove a hang";
      report_.backtraces = std::move(stacksAtLimit_);
    } else if (report_.verdict == protocol::Verdict::Ok && report_.exitStatus != 0) {
      describeFailure(status);
      if (!crash_ && !supervised_.launch.replay) live_.explainFailure(report_, child_.pid());
    }
    diagnosis::addCheckFindings(report_, std::move(checked_));
    const protocol::RunCounters counters = run_.total();
    if (!report_.complete) {
      report_.digest = counters.digest;
      report_.dispatches = counters.dispatches;
    }
    if (report_.verdict == protocol::Verdict::Failed && counters.overtaking.front() != 0)
      report_.notes.emplace_back(counters.overtaking.data());
    noteUnused(counters);
    noteHostKernels(report_, supervised_.launch.script, run_);
    if (const auto& [dispatch, option] = supervised_.awaitedDispatch;
        report_.verdict == protocol::Verdict::Ok && report_.dispatches < dispatch)
      report_.unreachedDispatch = fmt::format("{}: dispatch {} never came, as there were only {}", option,
                                              dispatch, report_.dispatches);
    report_.controlled = lossOfControl_.empty();
    if (!report_.controlled) report_.notes.push_back("the seed did not fix the whole run: " + lossOfControl_);
    if (supervised_.letsLeftoversFinish) endLeftovers();
    return std::move(report_);
  }

 private:
  struct Connection {
    LocalListener::Peer peer;
    Buffer bytes;
  };

  // A filter such as `>(gzip)` still has its last input to write when the command exits.
  void endLeftovers() {
    if (const int count = child_.endLeftovers(std::chrono::seconds(1)); count > 0) {
      report_.notes.push_back(fmt::format("the command left {} process{} running, which hsareplay has ended",
                                          count, count > 1 ? "es" : ""));
    }
  }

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
    report_.process = std::move(crash_->process);
    report_.message = std::move(crash_->message);
    report_.events = std::move(crash_->events);
    report_.backtraces = std::move(crash_->backtraces);
    std::ranges::move(crash_->notes, std::back_inserter(report_.notes));
  }

  void serveProcesses() {
    std::vector<int> watched{listener_.descriptor()};
    for (const Connection& connection : connections_)
      watched.push_back(connection.peer.connection.descriptor());
    const Word limit =
        supervised_.timeLimit != 0 ? std::min<Word>(supervised_.timeLimit, INT64_MAX) : INT64_MAX;
    const std::chrono::nanoseconds left = std::chrono::nanoseconds(limit) - (Clock::now() - start_);
    const std::chrono::nanoseconds longest =
        supervised_.schedule ? std::chrono::hours(1) : JobWatch::kInterval;
    if (!child_.await(watched, std::min(left, longest)) && left.count() <= 0) {
      // The command's parent is the reaper, which also adopts its orphans.
      if (const std::optional<pid_t> reaper = parentOf(child_.pid());
          reaper && supervised_.explains && !timedOut_)
        stacksAtLimit_ = stacksBelow(*reaper);
      timedOut_ = true;
      child_.kill();
    }
    if (!supervised_.schedule && !child_.waitStatus()) jobWatch_.look(child_.pid());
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
    if (!result.findings.empty()) return takeFindings(result.findings, pid);
    if (result.crash && pid == child_.pid()) commandsCrashSignal_ = result.crash->signal;
    const std::optional<int> signal = result.crash ? std::optional(result.crash->signal) : std::nullopt;
    const bool isInHostKernel = result.crash && result.crash->thread == protocol::kHostKernelThread;
    const Word hungProcesses = result.hungProcesses;
    const std::optional<std::uint32_t> place = replayed_ ? replayed_->placeOf(pid) : std::nullopt;
    diagnosis::Report found = explain(std::move(result), pid, place);
    if (isInHostKernel) nameCrashedHostKernel(found, run_, pid);
    if (replayed_) return place ? replayed_->add(*place, std::move(found)) : void();

    if (pid != child_.pid() && found.verdict != protocol::Verdict::Ok && !found.process) {
      const bool holdsUpParent = found.verdict == protocol::Verdict::Hang && isAwaitedByParent(pid);
      found.notes.push_back(fmt::format("it was in a process that the command had started{}",
                                        holdsUpParent ? ", whose parent is in waitpid" : ""));
    }
    live_.add(pid, found, signal);
    if (found.verdict == protocol::Verdict::Hang) {
      hung_.push_back(pid);
      if (hung_.size() >= hungProcesses) reportHang();
    } else if (found.verdict == protocol::Verdict::Crash) {
      // One rank's crash can bring the others down.
      if (!crash_ || !crash_->process || pid == child_.pid()) crash_ = std::move(found);
    } else if (found.verdict != protocol::Verdict::Ok || supervised_.launch.replay) {
      report(std::move(found));
    }
  }

  // The process goes on after these.
  void takeFindings(const std::vector<protocol::Violation>& findings, pid_t pid) {
    std::optional<diagnosis::LiveProcess> live;
    if (supervised_.explains) live.emplace(pid);
    diagnosis::Report found = diagnosis::explainFindings(findings, live ? &*live : nullptr);
    for (diagnosis::CheckFinding& finding : found.findings) {
      if (!supervised_.launch.replay) finding.process = live_.identityOf(pid);
      checked_.findings.push_back(finding);
    }
    std::ranges::move(std::exchange(found.notes, {}), std::back_inserter(checked_.notes));
    if (!found.findings.empty() && supervised_.onFinding) supervised_.onFinding(found);
  }

  diagnosis::Report explain(protocol::ProcessResult result, pid_t pid,
                            std::optional<std::uint32_t> place) const {
    const std::optional<protocol::Launch::Replay>& replay = supervised_.launch.replay;
    const std::optional<diagnosis::ProcessOutcome> process = replay ? std::nullopt : live_.identityOf(pid);
    if (!supervised_.explains) result.snapshot.reset();
    if (process && result.snapshot) result.snapshot->rank = process->rank.number;
    std::optional<diagnosis::LiveProcess> live;
    const bool isPlayback = result.divergence && result.divergence->isPlayback;
    if (supervised_.explains && (result.snapshot || result.crash || isPlayback)) live.emplace(pid);
    std::optional<diagnosis::RecordedProcess> recorded;
    if (replay && (place || !replayed_) && result.snapshot && !result.violation)
      recorded.emplace(trace::TraceSource::open(place ? replay->job[*place].trace : replay->trace),
                       *result.snapshot);
    diagnosis::Report found =
        diagnosis::explain(std::move(result), live ? &*live : nullptr, recorded ? &*recorded : nullptr);
    live.reset();
    if (found.verdict == protocol::Verdict::Hang && supervised_.diagnose) supervised_.diagnose(found, pid);
    found.process = process;
    return found;
  }

  // The processes that hung are ended, so the rest of their job may hang in turn. That is no new finding.
  void reportHang() {
    if (hung_.empty()) return;
    const std::vector<pid_t> hung = std::exchange(hung_, {});
    if (!report_.job) return report(live_.explainHang(hung));
    if (const std::optional<diagnosis::ProcessOutcome> process = live_.identityOf(hung.back()))
      report_.notes.push_back(process->name + " hung later, when those had been ended");
  }

  void reportUnplayedRecording() {
    if (report_.verdict != protocol::Verdict::Ok || child_.waitStatus() != 0 || timedOut_ || isInputRefused_)
      return;
    // A test of the kit chooses its recording itself.
    if (std::optional<protocol::ProcessResult> result = supervised_.body
                                                            ? findUnplayedRecording(run_.launch(), run_)
                                                            : findUnplayedRecording(supervised_.launch, run_))
      report(diagnosis::explain(std::move(*result)));
  }

  void report(diagnosis::Report found) {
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
  JobWatch jobWatch_{run_.stallBoard(), supervised_.launch.script.hangTimeout};
  const Clock::time_point start_ = Clock::now();
  bool timedOut_ = false;
  std::vector<diagnosis::Backtrace> stacksAtLimit_;
  std::optional<int> commandsCrashSignal_;
  bool isInputRefused_ = false;
  std::list<Connection> connections_;
  std::string lossOfControl_;
  std::optional<diagnosis::Report> crash_;
  LiveJob live_{run_};
  std::optional<ReplayedJob> replayed_;
  std::vector<pid_t> hung_;    // Those that have told of a hang of which others have yet to tell.
  diagnosis::Report checked_;  // The findings and notes of --check.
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
          .tree = ChildProcess::Tree::EndsWithOwner,
          .forwardsSignals = true,
          .fixedAddresses = supervised.schedule.has_value()};
}

diagnosis::Report supervise(const Supervised& supervised) { return Supervisor(supervised).run(); }

}  // namespace hsareplay::harness
