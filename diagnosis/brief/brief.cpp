#include "diagnosis/brief/brief.h"

#include <fmt/core.h>

#include <ranges>

#include "diagnosis/brief/folder_advice.h"
#include "diagnosis/brief/user_words.h"
#include "os/symbols/python_frames.h"

namespace hsareplay::diagnosis {
namespace {

class BriefWriter {
 public:
  BriefWriter(const protocol::HangSnapshot& snapshot, const SnapshotIndex& index, const Wording& words,
              const WaitGraph& graph, const Finding& finding)
      : snapshot_(snapshot),
        index_(index),
        words_(words),
        user_(snapshot, words),
        graph_(graph),
        finding_(finding) {}

  Brief write() && {
    const std::string cause = brief_.cause = finding_.cause == Cause::Cycle ? causeOfCycle() : causeOfEnd();
    const auto mayGiveUp = [](const Thread& one, const Edge*) {
      return one.polls || one.host.timed || !one.signals.empty();
    };
    brief_.isInferred =
        finding_.isInferred() ||
        (snapshot_.mayEnd && (finding_.cause != Cause::Cycle || firstFrom<Thread>(mayGiveUp) != nullptr));
    brief_.headline = fmt::format("Hang: {}{}{}.", cause, brief_.isInferred ? " (inferred)" : "",
                                  snapshot_.rank ? fmt::format(", on rank {}", *snapshot_.rank) : "");
    for (const Edge* edge : finding_.path) brief_.steps.push_back(linesOf(edge));
    addSteps();
    addToolsPart();
    addOthers();
    adviseOnWhatIsMissing();
    return std::move(brief_);
  }

 private:
  using Edge = WaitGraph::Edge;
  using Node = WaitGraph::Node;
  using Handler = protocol::HangSnapshot::Handler;
  using Signal = protocol::HangSnapshot::Signal;
  using Thread = protocol::HangSnapshot::Thread;
  using Work = protocol::HangSnapshot::Work;

  static constexpr std::size_t kMostSteps = 6;
  static constexpr std::size_t kMostOthers = 2;

  const Node& waiterOf(const Edge* edge) const { return graph_.nodes[edge->waiter]; }
  const Node& targetOf(const Edge* edge) const { return graph_.nodes[edge->target]; }
  void advise(std::string advice) { brief_.advice.push_back(std::move(advice)); }

  // The first edge of the finding whose waiter is such an object, or null.
  template <class T>
  const Edge* firstFrom(const std::function<bool(const T&, const Edge*)>& fits) const {
    for (const Edge* edge : finding_.core()) {
      if (const T* waiter = waiterOf(edge).template as<T>(); waiter != nullptr && fits(*waiter, edge))
        return edge;
    }
    return nullptr;
  }

  static bool waitsForValue(const Work& work) {
    return work.submitted.span.is(SpanRole::ValueWait) || work.kernel == kStreamWaitKernel;
  }

  std::string causeOfLockCycle(const Edge* wanting) {
    const Thread& waiter = *waiterOf(wanting).as<Thread>();
    const Node& lock = targetOf(wanting);
    const Thread* holder = targetOf(&lock.edges.front()).as<Thread>();
    first_ = wanting->target;
    if (holder == &waiter || holder == nullptr) {
      advise("Release the lock on every path that leads here.");
      return fmt::format("{} waits{} for {}, which it holds itself{}", user_.who(waiter), user_.at(waiter),
                         lock.name, user_.phase(waiter));
    }
    advise(!waiter.handler
               ? "Take the locks in one order, and hold none while waiting for another thread or for the GPU."
           : lock.name == ProcessView::kInterpreterLock
               ? "Release Python's lock round the call that waits, as ctypes.CDLL and pybind11's "
                 "gil_scoped_release do."
               : "Release the lock before the call that waits, or do not take it in the callback.");
    return fmt::format("{}a deadlock on {}: {} wants it{}, and {} holds it{}",
                       finding_.isInferred() ? "probably " : "", lock.name, user_.who(waiter),
                       user_.at(waiter), user_.who(*holder), user_.where(*holder));
  }

  std::string causeInSlowCallback(const Thread& callback) {
    advise("A callback that is only slow looks the same.");
    return fmt::format("{} does not return: it is still{}{}", user_.who(callback),
                       user_.where(callback).empty() ? " running" : user_.where(callback),
                       UserWords::systemCall(callback));
  }

  std::string causeInCallback(const Edge* edge) {
    const Thread& callback = *waiterOf(edge).as<Thread>();
    const char* probably = finding_.isInferred() ? "probably " : "";
    first_ = edge->waiter;
    advise("All callbacks share one thread. Hand whatever waits to a thread of your own.");
    if (targetOf(edge).isHostObject())
      return fmt::format("{} waits{} for {}, and {}holds up whoever would end that wait", user_.who(callback),
                         user_.at(callback), targetOf(edge).name, probably);
    if (callback.call || !edge->why.inferred)
      return fmt::format("{} waits{} for something that {}cannot happen until it returns",
                         user_.who(callback), user_.where(callback), probably);
    return causeInSlowCallback(callback);
  }

  static bool isToolsGate(const Work& work) {
    return work.label.origin == trace::Origin::Tool && work.state == Work::State::Blocked;
  }

  // Empty unless the cycle leads from one kernel through a tool's gate and handler to another.
  std::string causeAtGate() {
    const Finding::Path cycle = finding_.core();
    const Edge* gate = firstFrom<Work>([](const Work& one, const Edge*) { return isToolsGate(one); });
    if (gate == nullptr || firstFrom<Handler>([](const Handler&, const Edge*) { return true; }) == nullptr)
      return {};
    std::vector<const Edge*> round(cycle.begin(), cycle.end());
    std::ranges::rotate(round, std::ranges::find(round, gate));
    std::erase_if(round, [&](const Edge* edge) {
      const Work* work = waiterOf(edge).as<Work>();
      return work == nullptr || !isUsersKernel(*work);
    });
    if (round.size() < 2) return {};
    first_ = round.back()->waiter;
    return fmt::format("the tool holds {} back until {} has ended, and the second {}needs the first",
                       user_.subject(*waiterOf(round.back()).as<Work>()),
                       user_.subject(*waiterOf(round.front()).as<Work>()),
                       round.front()->why.inferred ? "probably " : "");
  }

  std::string causeOfCycle() {
    const auto wantsLock = [&](const Thread& thread, const Edge* edge) {
      return targetOf(edge).isHostObject() && thread.host.other.has_value();
    };
    const Edge* lock = firstFrom<Thread>(
        [&](const Thread& one, const Edge* edge) { return one.handler && wantsLock(one, edge); });
    if (lock == nullptr) lock = firstFrom<Thread>(wantsLock);
    if (lock != nullptr) return causeOfLockCycle(lock);
    if (std::string cause = causeAtGate(); !cause.empty()) return cause;

    const char* probably = finding_.isInferred() ? "probably " : "";
    if (const Edge *edge = firstFrom<Thread>(
            [](const Thread& one, const Edge*) { return static_cast<bool>(one.handler); })) {
      return causeInCallback(edge);
    }
    if (const Edge *edge = firstFrom<Work>([](const Work& one, const Edge*) {
          return waitsForValue(one) && one.state != Work::State::Behind;
        })) {
      first_ = edge->waiter;
      advise(
          "Streams share hardware queues. Submit the write first, give its stream another priority, or raise "
          "GPU_MAX_HW_QUEUES.");
      return fmt::format("{} waits for a value whose write is {}stuck behind that wait",
                         user_.subject(*waiterOf(edge).as<Work>()), probably);
    }
    const Edge* edge =
        firstFrom<Work>([](const Work& one, const Edge*) { return one.state != Work::State::Behind; });
    if (edge == nullptr) edge = finding_.core().front();
    first_ = edge->waiter;
    return fmt::format("{} {}waits in a circle, for something that waits for it in turn",
                       subjectOf(waiterOf(edge)), probably);
  }

  std::string subjectOf(const Node& node) const {
    if (const auto* work = node.as<Work>()) return user_.subject(*work);
    if (const auto* thread = node.as<Thread>()) {
      const std::string place = user_.where(*thread);
      return user_.who(*thread) + (place.empty() ? "" : ',' + place + ',');
    }
    return node.name;
  }

  std::string causeInWork(const Work& work, const Edge& last) {
    std::string subject = user_.subject(work);
    if (work.state == Work::State::NotRung) {
      advise("Ring the doorbell with the index of the last packet, after its header is written.");
      return fmt::format("the doorbell was never rung for {}",
                         subject.ends_with(',') ? subject.erase(subject.size() - 1) : subject);
    }
    if (work.state == Work::State::Unpublished) {
      advise("Look for a path that reserves a slot and leaves without writing its header.");
      return subject + " was reserved and never filled";
    }
    if (isRccls(work) && work.state != Work::State::Stopped && finding_.cause != Cause::Slow) {
      advise(kOnOtherRanks);
      return subject + " does not finish, and may be waiting for other ranks";
    }
    if (targetOf(&last).name == kAnotherProcess) {
      advise(kOnOtherProcesses);
      return subject + " waits for a value that another process has not written";
    }
    if (waitsForValue(work) && work.state != Work::State::Stopped) {
      advise("Check who should write the value, and that the write meets the wait's condition and mask.");
      const Work* other = snapshot_.rivalOf(work);
      return subject + " waits for a value that nothing writes" +
             (other != nullptr && isUsersKernel(*other)
                  ? fmt::format(", or else {} never finishes", user_.subject(*other))
                  : "");
    }
    if (finding_.cause == Cause::Slow) return subject + " is still running";
    if (finding_.cause != Cause::Device || work.state == Work::State::Stopped)
      return fmt::format("{} is stuck: {}", subject, last.why.reason);
    if (isUsersKernel(work))
      advise(
          "Check the kernel's loops and barriers against this launch. On the node, rocgdb shows where its "
          "waves are.");
    for (const Work* held : index_.kernelsHeldUntilEndOf(work) | std::views::take(1))
      advise(fmt::format(
          "A profiler holds {} back until this kernel ends. If this one needs it, run without counters.",
          user_.subject(*held)));
    if (work.state == Work::State::Presumed)
      advise("Work that is only slow looks the same. If it may take this long, record for longer.");
    const Work* rival = snapshot_.rivalOf(work);
    if (rival == nullptr || user_.subject(*rival) == subject) return subject + " never finishes";
    if (waitsForValue(*rival))
      return fmt::format("{} never finishes, or else {} waits for a value that nothing writes", subject,
                         user_.subject(*rival));
    return fmt::format("{} or else {} never finishes", subject, user_.subject(*rival));
  }

  std::string causeOfEnd() {
    const auto destroysCondition = [](const Thread& one, const Edge*) {
      return one.host.systemCall == HostThread::kDestroysCondition;
    };
    if (const Edge* edge = firstFrom<Thread>(destroysCondition)) {
      const Thread& thread = *waiterOf(edge).as<Thread>();
      advise("Stop and join the thread that waits, before its condition variable is destroyed.");
      return fmt::format("{} is stuck{}{}, because {} still waits on that condition variable",
                         user_.who(thread), user_.where(thread), user_.phase(thread), targetOf(edge).name);
    }
    const Edge& last = *finding_.path.back();
    const Node& end = waiterOf(&last);
    const Node& before = finding_.path.size() > 1 ? waiterOf(finding_.path.end()[-2]) : end;
    if (const auto* work = end.as<Work>()) return causeInWork(*work, last);
    if (const auto* signal = end.as<Signal>()) {
      if (const auto* work = before.as<Work>(); work != nullptr && (waitsForValue(*work) || isRccls(*work)))
        return causeInWork(*work, last);
      if (targetOf(&last).name == kAnotherProcess) {
        advise(kOnOtherProcesses);
        return fmt::format("{} waits for the shared {}, which another process has not changed",
                           subjectOf(before), end.name);
      }
      if (signal->created.origin == trace::Origin::Program)
        advise(fmt::format(
            "Find the code that should write {}, or give it to a packet as its completion signal.",
            end.name));
      return fmt::format("{} waits for {}, which {}", subjectOf(before), end.name,
                         signal->alive ? "nothing will change" : "has been destroyed");
    }
    if (const auto* waiter = before.as<Thread>(); waiter != nullptr && end.isHostObject()) {
      advise(waiter->host.other
                 ? "Release the lock on every path that takes it."
                 : "Find the code that should end this wait, and check that every path notifies or posts.");
      return fmt::format("{} waits{} for {}{}: {}", user_.who(*waiter), user_.at(*waiter), end.name,
                         user_.phase(*waiter), last.why.reason);
    }
    const auto* thread = end.as<Thread>();
    if (thread == nullptr)
      return fmt::format("{} never runs: {}", end.name, last.why.reason.substr(0, last.why.reason.find(';')));
    if (thread->host.wait == HostWait::OnlyInParent)
      return fmt::format("{} waits for {}, which this forked process does not have", subjectOf(before),
                         end.name);
    if (thread->handler && finding_.cause == Cause::Livelock && last.why.inferred)
      return causeInSlowCallback(*thread);
    return fmt::format("{} {}{}{}{}", user_.who(*thread),
                       finding_.cause == Cause::Livelock ? "loops without end" : "is stuck",
                       user_.where(*thread), user_.phase(*thread), UserWords::systemCall(*thread));
  }

  // Empty for a step that a user would not miss.
  std::vector<Brief::Line> linesOf(const Edge* edge) const {
    const Node& node = waiterOf(edge);
    const bool isEnd = targetOf(edge).end != Cause::None;
    if (const auto* thread = node.as<Thread>()) {
      const bool isVictim = edge == finding_.path.front();
      std::vector<Brief::Line> lines = user_.linesOf(*thread, isVictim ? "blocks" : "thread");
      if (isVictim && snapshot_.stuckFor != 0)
        lines.front().text +=
            fmt::format(", for {:.1f} s", static_cast<double>(snapshot_.stuckFor) / kSecond);
      return lines;
    }
    if (const auto* work = node.as<Work>()) {
      if (isToolsGate(*work))
        return {{"gate", fmt::format("{}, which is shut until {} changes", node.name, targetOf(edge).name)}};
      const Span& span = work->submitted.span;
      const bool isWaitOfHips =
          span && !isUsersKernel(*work) &&
          (span.is(SpanRole::Wait) || span.is(SpanRole::Callback) || span.is(SpanRole::Poll));
      const bool isOnlyBehind =
          work->state == Work::State::Behind && (finding_.cause != Cause::Cycle || work->kernel.empty());
      if (!isEnd && (isWaitOfHips || isOnlyBehind)) return {};
      std::vector<Brief::Line> lines = user_.linesOf(*work);
      if (const Work* rival = snapshot_.rivalOf(*work))
        lines.push_back({"or", user_.linesOf(*rival).front().text});
      return lines;
    }
    if (const auto* signal = node.as<Signal>()) {
      if (!isEnd) return {};
      const std::string place = user_.at(signal->created);
      return {{"signal", fmt::format("{} is {}{}", node.name, signal->value,
                                     place.empty() ? "" : ", and was created" + place)}};
    }
    if (const auto* handler = node.as<Handler>()) {
      const protocol::CallSite& site = handler->registered;
      if (site.origin == trace::Origin::Tool)
        return {{"handler",
                 node.name + (words_.placeOf(site).empty() ? "" : ", registered" + words_.placeOf(site))}};
      // The thread that runs it says the same.
      if (site.span && std::ranges::any_of(finding_.path, [&](const Edge* other) {
            const Thread* runner = waiterOf(other).as<Thread>();
            return runner != nullptr && runner->handler.span == site.span;
          }))
        return {};
      const std::string place = user_.at(site);
      return {{"callback", site.span ? "queued by " + user_.span(site)
                                     : node.name + (place.empty() ? "" : ", registered" + place)}};
    }
    if (!node.subject) return {};
    const Thread& waiter = *std::get<WaitGraph::HostObject>(*node.subject).waiter;
    if (!waiter.host.other) return {{"waits on", node.name}};
    return {{"lock", fmt::format("{}, held by {}", node.name, words_.thread(*waiter.host.other))}};
  }

  // From the cause back to the thread that it holds up.
  void addSteps() {
    std::vector<const Edge*> edges(finding_.path.rbegin(), finding_.path.rend());
    const auto cycle = std::span(edges).first(finding_.core().size());
    if (const auto first = std::ranges::find(cycle, first_, &Edge::waiter); first != cycle.end())
      std::ranges::rotate(cycle, first);
    std::ranges::stable_partition(edges, [&](const Edge* edge) { return edge != finding_.path.front(); });
    std::size_t steps = 0;
    for (const Edge* edge : edges) {
      const std::vector<Brief::Line> lines = linesOf(edge);
      steps += lines.empty() ? 0 : 1;
      if (edge == edges.back() && steps > kMostSteps)
        brief_.lines.push_back({"", fmt::format("and {} more steps", steps - kMostSteps)});
      if (steps < kMostSteps || edge == edges.back())
        std::ranges::copy(lines, std::back_inserter(brief_.lines));
    }
  }

  void addToolsPart() {
    const auto isTools = [](const Edge* edge) { return edge->why.origin == trace::Origin::Tool; };
    const auto count = std::ranges::count_if(finding_.path, isTools);
    if (count == 0) return;
    brief_.lines.push_back({"tool", fmt::format("A profiler or another tool added {} of the {} waits.", count,
                                                finding_.path.size())});
    if (finding_.path.size() == 1)
      brief_.lines.back().text = "The wait is that of a profiler or another tool.";
    if (finding_.cause != Cause::Device)
      brief_.advice = {
          "Run the program without the tool. If it then finishes, send this report to the tool's authors."};
  }

  void addOthers() {
    std::size_t count = 0;
    std::vector<const Thread*> waiting;
    waiting.reserve(snapshot_.threads.size());
    for (const std::size_t root : graph_.roots) waiting.push_back(graph_.nodes[root].as<Thread>());
    // Where nobody is left to wake a thread, the one that should have may be asleep too.
    for (const Thread& thread : snapshot_.threads) {
      if (waiterOf(finding_.path.back()).isHostObject() && finding_.cause != Cause::Cycle &&
          thread.host.object != 0 && !thread.idle && std::ranges::count(waiting, &thread) == 0)
        waiting.push_back(&thread);
    }
    for (const Thread* other : waiting) {
      const Thread& thread = *other;
      const auto isOnPath = [&](const Edge* edge) { return waiterOf(edge).as<Thread>() == other; };
      if (std::ranges::any_of(finding_.path, isOnPath) || thread.origin != trace::Origin::Program ||
          words_.isRuntimes(thread))
        continue;
      if (++count <= kMostOthers)
        brief_.lines.push_back({count == 1 ? "others" : "", user_.linesOf(thread, "").front().text});
    }
    if (count > kMostOthers)
      brief_.lines.push_back({"", fmt::format("and {} more that wait", count - kMostOthers)});
  }

  void adviseOnWhatIsMissing() {
    const Thread& victim = *waiterOf(finding_.path.front()).as<Thread>();
    const bool runsPython =
        std::ranges::any_of(words_.backtrace(victim.host.number), isPythonsLoop, &Frame::function);
    if (runsPython && words_.pythonFrames(victim.host.number).empty()) {
      advise("For Python's lines, put py-spy or pystack on the PATH where the program runs.");
    } else if (user_.at(victim).starts_with(" from ") && victim.origin == trace::Origin::Program) {
      advise(
          "For source lines, build with -g. `diagnose --symbols DIR` reads them from separate debug files.");
    }
    if (user_.lacksSpan(victim))
      brief_.lines.push_back({"missing",
                              "This HIP call has no span, as when it is made through dlsym or ctypes, so its "
                              "stream is unknown."});
  }

  const protocol::HangSnapshot& snapshot_;
  const SnapshotIndex& index_;
  const Wording& words_;
  const UserWords user_;
  const WaitGraph& graph_;
  const Finding& finding_;
  Brief brief_;
  std::size_t first_ = ~std::size_t{0};  // The node of a cycle that the steps begin with.
};

}  // namespace

Brief briefOfHang(const protocol::HangSnapshot& snapshot, const SnapshotIndex& index, const Wording& words,
                  const WaitGraph& graph, const Finding& finding) {
  if (finding.path.empty()) return {"Hang: no thread can go on."};
  return BriefWriter(snapshot, index, words, graph, finding).write();
}

}  // namespace hsareplay::diagnosis
