#include "replay/supervisor.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <list>

#include "mock_hsa/run_file.h"
#include "mock_hsa/scheduler/scheduler.h"
#include "replay/diagnosis/explain.h"
#include "trace/child.h"
#include "trace/local_socket.h"

namespace hsareplay::replay {
namespace {

class Supervisor {
 public:
  explicit Supervisor(const Supervised& supervised)
      : supervised_(supervised),
        run_(mock::RunFile::create(supervised.script, listener_.name(), supervised.replays)),
        child_(supervised.command, variables(), {.fixedAddresses = supervised.seed.has_value()}) {}

  Report run() && {
    while (!child_.waitStatus()) awaitNews();
    const int status = child_.waitStatus().value_or(0);
    report_.seed = supervised_.seed;
    report_.exitStatus = trace::exitStatusOf(status);
    if (report_.verdict == Verdict::Ok && report_.exitStatus != 0) {
      report_.verdict = WIFSIGNALED(status) ? Verdict::Crash : Verdict::Failed;
      report_.message = WIFSIGNALED(status)
                            ? fmt::format("the process was ended by signal {} ({})", WTERMSIG(status),
                                          ::strsignal(WTERMSIG(status)))
                            : fmt::format("the process exited with status {}", WEXITSTATUS(status));
    }
    const mock::Tally tally = run_.total();
    if (!report_.complete) {
      report_.digest = tally.digest;
      report_.dispatches = tally.dispatches;
    }
    noteUnused(tally);
    report_.controlled = lossOfControl_.empty();
    if (!report_.controlled) report_.notes.push_back("the seed did not fix the whole run: " + lossOfControl_);
    return std::move(report_);
  }

 private:
  struct Caller {
    trace::LocalListener::Peer peer;
    trace::Buffer bytes;
  };

  std::map<std::string, std::string> variables() const {
    std::map<std::string, std::string> all = supervised_.variables;
    all[mock::kRunVariable] = run_.path();
    if (supervised_.seed) all[mock::kSeedVariable] = std::to_string(*supervised_.seed);
    return all;
  }

  void awaitNews() {
    std::vector<pollfd> watched{{child_.descriptor(), POLLIN, 0}, {listener_.descriptor(), POLLIN, 0}};
    for (const Caller& caller : callers_) watched.push_back({caller.peer.connection.descriptor(), POLLIN, 0});
    ::poll(watched.data(), watched.size(), -1);
    while (std::optional<trace::LocalListener::Peer> peer = listener_.accept()) {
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
      take(mock::noticeFromWire(caller.bytes), caller.peer.pid);
    } catch (const std::exception&) {
      return true;  // It was killed while it wrote, and its status will say so.
    }
    return true;
  }

  void take(mock::Notice notice, pid_t pid) {
    if (notice.lostControl) {
      if (lossOfControl_.empty()) lossOfControl_ = notice.message;
      return;
    }
    std::optional<LiveProcess> live;
    if (notice.scene) live.emplace(pid);
    Report found = explain(std::move(notice), live ? &*live : nullptr);
    if (pid != child_.pid() && found.verdict != Verdict::Ok)
      found.notes.push_back("it was in a process that the command had started");
    if (found.verdict != Verdict::Ok && supervised_.onFinding) supervised_.onFinding(found);
    if (report_.verdict != Verdict::Ok) return;
    // A replay that went well can still hang at exit.
    if (report_.complete) {
      found.complete = report_.complete;
      found.digest = report_.digest;
      found.dispatches = report_.dispatches;
    }
    report_ = std::move(found);
  }

  // A misspelt kernel name would otherwise go unnoticed.
  void noteUnused(const mock::Tally& tally) {
    std::size_t flag = 0;
    const auto isUnused = [&] { return flag < tally.used.size() && !tally.used.at(flag++); };
    for (const mock::Fault& fault : supervised_.script.faults) {
      if (isUnused()) report_.notes.push_back(fmt::format("the fault {} never struck", fault.source));
    }
    for (const mock::KernelRule& rule : supervised_.script.kernels) {
      if (isUnused() && rule.name != "*")
        report_.notes.push_back(
            fmt::format("{}: no dispatch matched the rule for \"{}\"", rule.source, rule.name));
    }
  }

  const Supervised& supervised_;
  trace::LocalListener listener_{SOCK_STREAM};
  mock::RunFile run_;
  trace::Child child_;
  std::list<Caller> callers_;
  std::string lossOfControl_;
  Report report_;
};

}  // namespace

Report supervise(const Supervised& supervised) { return Supervisor(supervised).run(); }

}  // namespace hsareplay::replay
