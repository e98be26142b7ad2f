#include "diagnosis/explain.h"

#include <fmt/format.h>

#include <cstring>

#include "diagnosis/brief/brief.h"
#include "diagnosis/graph/finding.h"
#include "diagnosis/job/job_diagnosis.h"
#include "diagnosis/job/standing.h"
#include "diagnosis/playback_divergence.h"
#include "protocol/script.h"
#include "trace/text/host_text.h"

namespace hsareplay::diagnosis {
namespace {

using Edge = WaitGraph::Edge;
using Path = std::span<const Edge* const>;

// "a waits for b, which waits for c"
std::string chainOf(const WaitGraph& graph, Path path) {
  constexpr std::size_t kLongestChain = 12;
  std::string text = graph.nodes[path.front()->waiter].name;
  for (std::size_t i = 0; i < path.size(); ++i) {
    if (i < kLongestChain || i + 1 == path.size())
      text += (i == 0 ? " waits for " : ", which waits for ") + graph.nodes[path[i]->target].name;
    if (i == kLongestChain && i + 1 < path.size())
      text += fmt::format(", and so on for {} steps to {}", path.size() - 1 - i,
                          graph.nodes[path.back()->waiter].name);
  }
  return text;
}

std::string blameOf(Path path, Cause cause) {
  const auto count = [&](trace::Origin origin) {
    return std::ranges::count(path, origin, [](const Edge* edge) { return edge->why.origin; });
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

// The last few remarks say the most, because they are nearest to the cause.
std::string remarksOf(Path path) {
  constexpr std::size_t kMostRemarks = 4;
  std::string text;
  std::size_t count = 0;
  for (auto edge = path.rbegin(); edge != path.rend() && count < kMostRemarks; ++edge) {
    if ((*edge)->why.remark.empty()) continue;
    text.insert(0, fmt::format(" {}.", (*edge)->why.remark));
    ++count;
  }
  return text;
}

std::string reasonOf(const Edge& edge) { return (edge.why.inferred ? "inferred: " : "") + edge.why.reason; }

std::string summaryOf(const WaitGraph& graph, const Finding& finding) {
  if (finding.path.empty()) return "No thread can go on.";
  const Path path = finding.path;
  if (finding.cause == Cause::Cycle) {
    const Path cycle = path.subspan(finding.cycleStart);
    const std::string victim =
        finding.cycleStart > 0 ? fmt::format(" It holds up {}.", graph.nodes[path.front()->waiter].name) : "";
    return fmt::format("{}: {}.{}{}{}",
                       finding.isInferred() ? "Probably a cycle, if its inferred waits are right" : "A cycle",
                       chainOf(graph, cycle), victim, remarksOf(cycle), blameOf(cycle, finding.cause));
  }
  const char* kind = graph.nodes[path.back()->target].name == kAnotherProcess
                         ? "A wait that this process cannot satisfy"
                     : finding.cause == Cause::Unsatisfiable ? "A wait that nobody can satisfy"
                     : finding.cause == Cause::Livelock      ? "Activity without progress"
                     : finding.cause == Cause::Device        ? "The device does not finish"
                                                             : "Work that is merely slow";
  return fmt::format("{}: {}: {}.{}{}", kind, chainOf(graph, path), reasonOf(*path.back()), remarksOf(path),
                     blameOf(path, finding.cause));
}

Standing diagnose(Report& report, const protocol::HangSnapshot& snapshot, const Wording& words) {
  const SnapshotIndex index(snapshot);
  const WaitGraph graph = GraphBuilder(snapshot, index, words).build();
  Finding finding = findCause(graph);
  if (finding.cause == Cause::None) finding.cause = Cause::Unsatisfiable;
  if (snapshot.active && finding.cause == Cause::Slow) finding.cause = Cause::Livelock;
  report.cause = finding.cause;
  report.message = summaryOf(graph, finding);
  report.brief = briefOfHang(snapshot, index, words, graph, finding);
  const auto id = [&](std::size_t node) {
    return NodeId{snapshot.process, static_cast<std::uint32_t>(node)};
  };
  const auto add = [&](const Edge& edge, bool isCause) {
    report.waits.push_back({graph.nodes[edge.waiter].name, graph.nodes[edge.target].name,
                            reasonOf(edge) + edge.why.history, edge.why.origin, edge.why.inferred, isCause,
                            id(edge.waiter), id(edge.target)});
  };
  for (const Edge* edge : finding.path) add(*edge, true);
  const std::set<const Edge*> listed(finding.path.begin(), finding.path.end());
  for (const WaitGraph::Node& node : graph.nodes) {
    if (const auto* work = node.as<protocol::HangSnapshot::Work>();
        work != nullptr && index.queue(work->queue) != nullptr)
      report.unfinishedPackets.emplace(index.queue(work->queue)->name, work->label.index);
    for (const Edge& edge : node.edges) {
      if (!listed.contains(&edge)) add(edge, false);
    }
  }
  addBacktraces(report, snapshot, words);
  for (Backtrace& backtrace : report.backtraces)
    backtrace.leadsToCause = std::ranges::any_of(
        finding.path, [&](const Edge* edge) { return graph.nodes[edge->waiter].name == backtrace.thread; });
  return standingOfHang(snapshot, words, graph, finding);
}

// ", in the tool, inside hsa_queue_destroy, during exit"
std::string circumstancesOf(const protocol::Crash& crash, const protocol::HangSnapshot::Thread& thread,
                            const Wording& words) {
  const std::vector<Frame>& frames = words.backtrace(crash.thread);
  std::string text = words.originOfWait(thread) == trace::Origin::Tool ? ", in the tool" : "";
  if (crash.call &&
      (crash.call.call != 0 || std::ranges::count(frames, crash.call.caller, &Frame::address) > 0))
    text += fmt::format(", inside {}", describe(crash.call.function).name);
  text += phaseOf(frames);
  if (crash.inheritedRuntime)
    text += ". The process is a fork of one that had started the runtime, whose queues a child cannot use";
  return text;
}

Report explainCrash(const protocol::Crash& crash, const LiveProcess* live) {
  protocol::HangSnapshot snapshot;
  snapshot.threads.push_back({.host = {.number = crash.thread, .tid = crash.tid}});
  if (crash.handlerThread) snapshot.threadNames[*crash.handlerThread] = "the handler thread";
  snapshot.threadNames[protocol::kHostKernelThread] = "a host kernel's thread";
  for (const auto& [start, size] : crash.toolCode) snapshot.toolCode.emplace_back(start, size);
  const Wording words(snapshot, {live});
  Report report;
  report.verdict = Verdict::Crash;
  report.message = fmt::format("{} on {}{}", endingBy(crash.signal), words.thread(crash.thread),
                               words.placeOfWait(snapshot.threads.front()));
  if (crash.callback) {
    report.message += fmt::format(", in a callback that the {} gave to {}", nameOf(crash.callback.origin),
                                  describe(crash.callback.function).name);
    report.events.push_back({"registered", words.site(crash.callback), crash.callback});
  }
  report.message += circumstancesOf(crash, snapshot.threads.front(), words);
  for (const protocol::CallSite& call : crash.otherCalls) {
    if (call) report.notes.push_back("a call was under way meanwhile, " + words.site(call));
  }
  addBacktraces(report, snapshot, words);
  return report;
}

Report explainVerdict(protocol::ProcessResult notice, const LiveProcess* live, const ProcessView* recorded) {
  Report report;
  report.verdict = notice.verdict;
  report.digest = notice.digest;
  report.dispatches = notice.dispatches;
  if (notice.endsReplay) report.complete = notice.complete;
  report.message = std::move(notice.message);
  report.divergence = std::move(notice.divergence);
  report.notes = std::move(notice.notes);
  if (report.divergence && report.divergence->isPlayback) {
    explainPlaybackDivergence(report, live, notice.snapshot ? &*notice.snapshot : nullptr);
    return report;
  }
  const auto keep = [&](Standing standing, const Wording& words) {
    standing.setCollectives(std::move(notice.collectives), words);
    report.standing = std::make_shared<const Standing>(std::move(standing));
  };
  if (!notice.snapshot) {
    if (!notice.collectives.empty()) keep({}, Wording({}, {}));
    return report;
  }

  protocol::HangSnapshot& snapshot = *notice.snapshot;
  if (notice.violation) snapshot.threads.clear();
  if (live != nullptr) live->explainSleeps(snapshot.threads);
  const Wording words(snapshot, {live, recorded});
  std::ranges::move(snapshot.notes, std::back_inserter(report.notes));
  if (!notice.violation) {
    keep(diagnose(report, snapshot, words), words);
    addOwnCommunicators(report);
    return report;
  }
  report.rule = notice.violation->rule;
  report.message = notice.violation->message;
  for (const auto& [what, site] : notice.violation->steps)
    report.events.push_back({what, words.site(site), site});
  return report;
}

}  // namespace

std::string endingBy(int signal) {
  return fmt::format("the process was ended by signal {} ({})", signal, ::strsignal(signal));
}

void addBacktraces(Report& report, const protocol::HangSnapshot& snapshot, const Wording& words) {
  for (const protocol::HangSnapshot::Thread& thread : snapshot.threads) {
    const std::vector<Frame>& frames = words.backtrace(thread.host.number);
    if (std::ranges::all_of(frames, &Frame::isSystemCode)) continue;
    Backtrace& backtrace = report.backtraces.emplace_back(Backtrace{words.thread(thread.host.number), {}});
    for (const Frame& frame : frames) backtrace.frames.push_back(frame.text());
    for (const auto& [function, line] : words.pythonFrames(thread.host.number))
      backtrace.python.push_back(fmt::format("{} at {}", function, trace::lineText(line)));
  }
}

Report explain(protocol::ProcessResult notice, const LiveProcess* live, const ProcessView* recorded) {
  std::vector<std::string> gaps = std::move(notice.gaps);
  if (recorded != nullptr && notice.collectives.empty()) notice.collectives = recorded->collectives();
  Report report =
      notice.crash ? explainCrash(*notice.crash, live) : explainVerdict(std::move(notice), live, recorded);
  addGaps(report, std::move(gaps));
  return report;
}

}  // namespace hsareplay::diagnosis
