#include "harness/supervision/supervisor.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <list>

#include "diagnosis/explain.h"
#include "harness/supervision/shared_schedule.h"
#include "os/local_socket.h"
#include "os/process/child_process.h"

namespace hsareplay::harness {
namespace {

using Clock = std::chrono::steady_clock;

class Supervisor {
 public:
  explicit Supervisor(const Supervised& supervised)
      : supervised_(supervised),
        run_(protocol::RunFile::create(supervised.script, listener_.name(), supervised.replays)),
        schedule_(supervised),
        child_(supervised.command, variablesOf(supervised, run_, schedule_),
               {.fixedAddresses = supervised.schedule.has_value(),
                .output = supervised.output,
                .body = supervised.body}) {}

  diagnosis::Report run() && {
    while (!child_.waitStatus()) awaitNews();
    const int status = child_.waitStatus().value_or(0);
    if (supervised_.schedule) report_.seed = supervised_.schedule->seed;
    report_.trail = schedule_.trail();
    if (supervised_.recordsDecisions) report_.decisions = schedule_.decisions();
    report_.interruptedBy = child_.endingSignal();
    report_.exitStatus = exitStatusOf(status);
    report_.timedOut = timedOut_;
    if (report_.verdict == protocol::Verdict::Ok && timedOut_) {
      report_.verdict = protocol::Verdict::Failed;
      report_.message = "the process was still busy when its time limit ran out, which does not prove a hang";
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
  struct Caller {
    LocalListener::Peer peer;
    Buffer bytes;
  };

  // A command may expect its children to crash, so a crash counts only if the command fails.
  void describeFailure(int status) {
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

  void awaitNews() {
    std::vector<pollfd> watched{{child_.descriptor(), POLLIN, 0}, {listener_.descriptor(), POLLIN, 0}};
    for (const Caller& caller : callers_) watched.push_back({caller.peer.connection.descriptor(), POLLIN, 0});
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(
        start_ + std::chrono::nanoseconds(supervised_.timeLimit) - Clock::now());
    const bool limited = supervised_.timeLimit != 0 && !timedOut_;
    const int timeout = limited ? static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT32_MAX)) : -1;
    if (::poll(watched.data(), watched.size(), timeout) == 0) {
      timedOut_ = true;
      ::kill(child_.pid(), SIGKILL);
    }
    while (std::optional<LocalListener::Peer> peer = listener_.accept()) {
      if (peer->sameUser) callers_.push_back({std::move(*peer), {}});
    }
    callers_.remove_if([&](Caller& caller) { return hearOut(caller); });
    child_.handleSignals();
  }

  // False while there is more to come.
  bool hearOut(Caller& caller) {
    std::array<std::uint8_t, 1 << 16> piece{};
    ssize_t size = 0;
    while ((size = ::read(caller.peer.connection.descriptor(), piece.data(), piece.size())) > 0)
      caller.bytes.insert(caller.bytes.end(), piece.begin(), piece.begin() + size);
    if (size < 0) return errno != EAGAIN && errno != EINTR;
    try {
      take(protocol::resultFromWire(caller.bytes), caller.peer.pid);
    } catch (const std::exception&) {
      return true;  // It was killed while it wrote, and its status will say so.
    }
    return true;
  }

  void take(protocol::ProcessResult notice, pid_t pid) {
    if (notice.lostControl) {
      if (lossOfControl_.empty()) lossOfControl_ = notice.message;
      return;
    }
    if (!supervised_.explains) notice.snapshot.reset();
    std::optional<diagnosis::LiveProcess> live;
    if (supervised_.explains && (notice.snapshot || notice.crash)) live.emplace(pid);
    diagnosis::Report found = diagnosis::explain(std::move(notice), live ? &*live : nullptr);
    live.reset();
    if (found.verdict == protocol::Verdict::Hang && supervised_.diagnose) supervised_.diagnose(found, pid);
    if (pid != child_.pid() && found.verdict != protocol::Verdict::Ok)
      found.notes.push_back("it was in a process that the command had started");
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
    for (const protocol::Fault& fault : supervised_.script.faults) {
      if (!isUnused()) continue;
      if (fault.kind != protocol::Fault::Kind::Dispatch || report_.verdict != protocol::Verdict::Ok) {
        report_.notes.push_back(fmt::format("the fault {} never struck", fault.source));
        continue;
      }
      report_.unreachedDispatch =
          fmt::format("the fault {} never struck: of {} dispatches, {} matched", fault.source,
                      report_.dispatches, fault.nth > 1 ? fmt::format("fewer than {}", fault.nth) : "none");
    }
    for (const protocol::KernelRule& rule : supervised_.script.kernels) {
      if (isUnused() && rule.name != "*")
        report_.notes.push_back(
            fmt::format("{}: no dispatch matched the rule for \"{}\"", rule.source, rule.name));
    }
  }

  const Supervised& supervised_;
  LocalListener listener_{SOCK_STREAM};
  protocol::RunFile run_;
  SharedSchedule schedule_;
  Child child_;
  const Clock::time_point start_ = Clock::now();
  bool timedOut_ = false;
  std::list<Caller> callers_;
  std::string lossOfControl_;
  std::optional<diagnosis::Report> crash_;
  diagnosis::Report report_;
};

}  // namespace

diagnosis::Report supervise(const Supervised& supervised) { return Supervisor(supervised).run(); }

}  // namespace hsareplay::harness
