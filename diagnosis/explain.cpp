#include "diagnosis/explain.h"

#include <fmt/format.h>

#include <cstring>
#include <deque>

#include "diagnosis/graph/wait_graph.h"

namespace hsareplay::diagnosis {
namespace {

using Edge = WaitGraph::Edge;
using Path = std::vector<Edge*>;

// A way from a thread to what explains its wait: round a cycle, or to an end.
struct Finding {
  Cause cause = Cause::None;
  Path path;
  std::size_t cycleStart = 0;

  // Facts come before guesses, a cycle before an end, and work that is merely running last.
  auto rank() const {
    const bool guessed = std::ranges::any_of(
        path, [](const Edge* edge) { return edge->wait.inferred && edge->target != Edge::kEnd; });
    return std::tuple{cause == Cause::None, cause == Cause::Slow, guessed, cause != Cause::Cycle};
  }
};

class CauseSearch {
 public:
  explicit CauseSearch(WaitGraph& graph) : graph_(graph) {}

  // The first root decides, unless it only guesses and another knows.
  Finding run() && {
    for (const std::size_t root : graph_.roots) {
      if (best_.cause != Cause::None && best_.cause != Cause::Slow && !std::get<2>(best_.rank()) &&
          best_.cause != Cause::Livelock)
        break;
      const Finding first = std::exchange(best_, {});
      search(root);
      if (first.cause != Cause::None && (best_.cause != Cause::Cycle || first.rank() <= best_.rank()))
        best_ = first;
    }
    return std::move(best_);
  }

 private:
  // Depth first, without recursion: a chain can be as long as a ring.
  void search(std::size_t root) {
    constexpr std::size_t kUnseen = ~std::size_t{0};
    constexpr std::size_t kDone = kUnseen - 1;
    std::vector<std::size_t> depthOf(graph_.nodes.size(), kUnseen);
    std::vector<std::pair<std::size_t, std::size_t>> stack{{root, 0}};
    depthOf[root] = 0;
    Path path;
    while (!stack.empty()) {
      auto& [node, next] = stack.back();
      path.resize(stack.size() - 1);
      if (next == graph_.nodes[node].size()) {
        depthOf[node] = kDone;
        stack.pop_back();
        continue;
      }
      Edge& edge = graph_.nodes[node][next++];
      path.push_back(&edge);
      if (edge.target == Edge::kEnd) {
        offer({edge.end, path});
      } else if (depthOf[edge.target] == kUnseen) {
        depthOf[edge.target] = stack.size();
        stack.emplace_back(edge.target, 0);
      } else if (depthOf[edge.target] != kDone) {
        offer({Cause::Cycle, path, depthOf[edge.target]});
      }
    }
  }

  void offer(Finding finding) {
    if (finding.rank() < best_.rank()) best_ = std::move(finding);
  }

  WaitGraph& graph_;
  Finding best_;
};

// "a waits for b, which waits for c"
std::string chainOf(std::span<Edge* const> path) {
  constexpr std::size_t kLongestChain = 12;
  std::string text = path.front()->wait.waiter;
  for (std::size_t i = 0; i < path.size(); ++i) {
    if (i < kLongestChain || i + 1 == path.size())
      text += (i == 0 ? " waits for " : ", which waits for ") + path[i]->wait.waitsFor;
    if (i == kLongestChain && i + 1 < path.size())
      text += fmt::format(", and so on for {} steps to {}", path.size() - 1 - i, path.back()->wait.waiter);
  }
  return text;
}

std::string blameOf(std::span<Edge* const> path, Cause cause) {
  const auto count = [&](trace::Origin origin) {
    return std::ranges::count(path, origin, [](const Edge* edge) { return edge->wait.origin; });
  };
  const auto tools = count(trace::Origin::Tool);
  const auto runtimes = count(trace::Origin::Runtime);
  if (tools > 0 && runtimes > 0)
    return fmt::format(" The tool added {} of these waits, and the runtime {}.", tools, runtimes);
  if (path.size() == 1 && tools + runtimes > 0)
    return fmt::format(" That wait is the {}'s.", tools > 0 ? "tool" : "runtime");
  if (tools + runtimes > 0)
    return fmt::format(" The {} added {} of these waits.", tools > 0 ? "tool" : "runtime", tools + runtimes);
  // Waiting for a device that has stopped is nobody's mistake.
  return cause == Cause::Device ? "" : " All of these waits are the program's own.";
}

// The last few say the most, being nearest to the cause.
std::string gistsOf(std::span<Edge* const> path) {
  constexpr std::size_t kMostGists = 4;
  std::deque<std::string> gists;
  for (const Edge* edge : path) {
    if (!edge->gist.empty()) gists.push_back(edge->gist);
    if (gists.size() > kMostGists) gists.pop_front();
  }
  std::string text;
  for (std::string& gist : gists) {
    // The names of objects keep their spelling.
    if (gist.find(' ') < gist.find('#')) gist.front() = static_cast<char>(std::toupper(gist.front()));
    text += fmt::format(" {}.", gist);
  }
  return text;
}

std::string summaryOf(const Finding& finding) {
  if (finding.path.empty()) return "No thread can go on.";
  const std::span<Edge* const> path = finding.path;
  if (finding.cause == Cause::Cycle) {
    const std::span<Edge* const> cycle = path.subspan(finding.cycleStart);
    const std::string victim =
        finding.cycleStart > 0 ? fmt::format(" It holds up {}.", path.front()->wait.waiter) : "";
    return fmt::format("A cycle: {}.{}{}{}", chainOf(cycle), victim, gistsOf(cycle),
                       blameOf(cycle, finding.cause));
  }
  const std::string& reason = path.back()->wait.reason;
  const char* kind = finding.cause == Cause::Unsatisfiable ? "A wait that nobody can satisfy"
                     : finding.cause == Cause::Livelock    ? "Activity without progress"
                     : finding.cause == Cause::Device      ? "The device does not finish"
                                                           : "Work that is merely slow";
  return fmt::format("{}: {}: {}.{}{}", kind, chainOf(path), reason.substr(0, reason.find("; it was ")),
                     gistsOf(path), blameOf(path, finding.cause));
}

void addBacktraces(Report& report, const protocol::HangSnapshot& snapshot, const Wording& words) {
  for (const protocol::HangSnapshot::Thread& thread : snapshot.threads) {
    const std::vector<LiveProcess::Frame>& frames = words.backtrace(thread.host.number);
    if (std::ranges::all_of(frames, &LiveProcess::Frame::isPlumbing)) continue;
    Backtrace& backtrace = report.backtraces.emplace_back(Backtrace{words.thread(thread.host.number), {}});
    for (const LiveProcess::Frame& frame : frames) backtrace.frames.push_back(frame.text());
  }
}

void diagnose(Report& report, const protocol::HangSnapshot& snapshot, const Wording& words) {
  WaitGraph graph = buildWaitGraph(snapshot, words);
  const Finding finding = CauseSearch(graph).run();
  report.cause = finding.cause == Cause::None ? Cause::Unsatisfiable : finding.cause;
  if (snapshot.active && report.cause == Cause::Slow) report.cause = Cause::Livelock;
  report.message = summaryOf({report.cause, finding.path, finding.cycleStart});
  for (Edge* edge : finding.path) {
    edge->wait.isCause = true;
    report.waits.push_back(edge->wait);
  }
  for (const std::vector<Edge>& edges : graph.nodes) {
    for (const Edge& edge : edges) {
      if (!edge.wait.isCause) report.waits.push_back(edge.wait);
    }
  }
  addBacktraces(report, snapshot, words);
}

Report explainCrash(const protocol::Crash& crash, const LiveProcess* live) {
  protocol::HangSnapshot snapshot;
  snapshot.threads.push_back({.host = {.number = crash.thread, .tid = crash.tid}});
  if (crash.handlerThread) snapshot.threadNames[*crash.handlerThread] = "the handler thread";
  const Wording words(snapshot, live);
  Report report;
  report.verdict = Verdict::Crash;
  report.message = fmt::format("{} on {}{}", endingBy(crash.signal), words.thread(crash.thread),
                               words.placeOfWait(snapshot.threads.front()));
  if (crash.callback) {
    report.message += fmt::format(", in a callback that the {} gave to {}", nameOf(crash.callback.origin),
                                  describe(crash.callback.function).name);
    report.events.push_back({"registered", words.site(crash.callback), crash.callback});
  }
  for (const protocol::CallSite& call : crash.otherCalls) {
    if (call) report.notes.push_back("a call was under way meanwhile, " + words.site(call));
  }
  addBacktraces(report, snapshot, words);
  return report;
}

}  // namespace

std::string endingBy(int signal) {
  return fmt::format("the process was ended by signal {} ({})", signal, ::strsignal(signal));
}

Report explain(protocol::ProcessResult notice, const LiveProcess* live) {
  if (notice.crash) return explainCrash(*notice.crash, live);
  Report report;
  report.verdict = notice.verdict;
  report.digest = notice.digest;
  report.dispatches = notice.dispatches;
  if (notice.endsReplay) report.complete = notice.complete;
  report.message = std::move(notice.message);
  report.divergence = std::move(notice.divergence);
  report.notes = std::move(notice.notes);
  if (!notice.snapshot) return report;

  protocol::HangSnapshot& snapshot = *notice.snapshot;
  if (notice.violation) snapshot.threads.clear();
  if (live != nullptr) live->explainSleeps(snapshot.threads);
  const Wording words(snapshot, live);
  std::ranges::move(snapshot.notes, std::back_inserter(report.notes));
  if (!notice.violation) {
    diagnose(report, snapshot, words);
    return report;
  }
  report.rule = notice.violation->rule;
  report.message = notice.violation->message;
  for (const auto& [what, site] : notice.violation->steps)
    report.events.push_back({what, words.site(site), site});
  return report;
}

}  // namespace hsareplay::diagnosis
