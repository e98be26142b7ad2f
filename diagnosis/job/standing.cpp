#include "diagnosis/job/standing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "diagnosis/brief/user_words.h"
#include "trace/state/collective_log.h"
#include "trace/text/host_text.h"

namespace hsareplay::diagnosis {
namespace {

using protocol::HangSnapshot;
using Awaits = Standing::Awaits;

bool waitsForChild(const HangSnapshot::Thread& thread) {
  const std::string& call = thread.host.systemCall;
  return call == "wait4" || call == "waitid" || call == "waitpid" || call == "wait";
}

std::string withoutComma(std::string subject) {
  if (subject.ends_with(',')) subject.pop_back();
  return subject;
}

class StandingWriter {
 public:
  StandingWriter(const HangSnapshot& snapshot, const Wording& words)
      : snapshot_(snapshot), words_(words), user_(snapshot, words) {
    standing_.silence = snapshot.stuckFor;
    standing_.lastKernel = kernelName(snapshot.lastKernel);
    for (const HangSnapshot::Shared& shared : snapshot.shared) {
      standing_.heldKeys.push_back(shared.key);
      const auto writes = [&](const HangSnapshot::Work& work) {
        if (shared.signal == 0) return work.writes && work.writes->touches(shared.address, shared.size);
        return work.completion == shared.signal || work.label.originalCompletion == shared.signal;
      };
      if (std::ranges::any_of(snapshot.work, writes)) standing_.keysToWrite.push_back(shared.key);
    }
  }

  Standing ofHang(const WaitGraph& graph, const Finding& finding) && {
    standing_.activity = Standing::Activity::Hung;
    if (finding.path.empty()) return std::move(standing_);
    const HangSnapshot::Thread* lastThread = nullptr;
    const HangSnapshot::Work* front = nullptr;
    for (const WaitGraph::Edge* edge : finding.path) {
      const WaitGraph::Node& node = graph.nodes[edge->waiter];
      if (const auto* thread = node.as<HangSnapshot::Thread>()) lastThread = thread;
      if (const auto* work = node.as<HangSnapshot::Work>();
          work != nullptr && work->state != HangSnapshot::Work::State::Behind)
        front = work;
    }
    describe(*graph.nodes[finding.path.front()->waiter].as<HangSnapshot::Thread>());
    if (front != nullptr) describe(*front);
    const WaitGraph::Node& end = graph.nodes[finding.path.back()->waiter];
    if (isOwnFault(finding, end)) {
      standing_.awaits = Awaits::Itself;
    } else if (front != nullptr && isRccls(*front)) {
      awaitCollective(front->submitted.span);
    } else if (!awaitsOthers(*lastThread) && !awaitsShared(end) && finding.cause == Cause::Device) {
      standing_.awaits = Awaits::Kernel;
    }
    return std::move(standing_);
  }

  Standing ofSilence() && {
    standing_.activity = Standing::Activity::Silent;
    std::vector<const HangSnapshot::Thread*> threads;
    for (const HangSnapshot::Thread& thread : snapshot_.threads) {
      if (!thread.idle && !words_.isRuntimes(thread)) threads.push_back(&thread);
    }
    const auto waiter = std::ranges::find_if(threads, [&](const auto* one) { return awaitsOthers(*one); });
    if (!threads.empty()) describe(waiter != threads.end() ? **waiter : *threads.front());
    for (const HangSnapshot::Work& work : snapshot_.work) {
      const bool isStuck =
          isOneOf<HangSnapshot::Work::State::Presumed, HangSnapshot::Work::State::Blocked>(work.state);
      if (!isStuck || (!isUsersKernel(work) && !isRccls(work))) continue;
      describe(work);
      if (isRccls(work)) {
        awaitCollective(work.submitted.span);
      } else {
        standing_.awaits = Awaits::Kernel;
      }
      break;
    }
    return std::move(standing_);
  }

 private:
  static bool isOwnFault(const Finding& finding, const WaitGraph::Node& end) {
    using State = HangSnapshot::Work::State;
    const auto isTools = [](const WaitGraph::Edge* edge) { return edge->why.origin == trace::Origin::Tool; };
    if (finding.cause == Cause::Cycle)
      return !finding.isInferred() || std::ranges::any_of(finding.core(), isTools);
    if (const auto* work = end.as<HangSnapshot::Work>())
      return isOneOf<State::NotRung, State::Unpublished, State::Stopped, State::Parked>(work->state);
    if (const auto* signal = end.as<HangSnapshot::Signal>())
      return !signal->alive || isTools(finding.path.back());
    return end.subject && end.isHostObject() &&
           std::get<WaitGraph::HostObject>(*end.subject).waiter->host.other;
  }

  void describe(const HangSnapshot::Thread& thread) {
    constexpr std::size_t kMostFrames = 4;
    standing_.where = user_.where(thread);
    std::vector<std::string> frames;
    for (const auto& [function, line] : words_.pythonFrames(thread.host.number))
      frames.push_back(fmt::format("{} at {}", function, trace::lineText(line)));
    if (frames.empty()) frames = user_.ownFrames(thread);
    frames.resize(std::min(frames.size(), kMostFrames));
    standing_.stack = fmt::to_string(fmt::join(frames, ", from "));
    standing_.waitTraits = {standing_.stack.empty() ? "" : "waits in " + standing_.stack};
  }

  void describe(const HangSnapshot::Work& work) {
    standing_.work = withoutComma(user_.subject(work));
    standing_.workLines = user_.linesOf(work);
    const auto queue = std::ranges::find(snapshot_.queues, work.queue, &HangSnapshot::Queue::handle);
    const Word launch = work.terms.launch.number;
    const std::string lane = work.submitted.span.stream != Span::kNoStream
                                 ? trace::streamText(work.submitted.span.stream)
                             : queue != snapshot_.queues.end() ? queue->name
                                                               : "a copy engine";
    standing_.waitTraits.insert(
        standing_.waitTraits.end(),
        {"waits for work on " + lane, launch != 0
                                          ? fmt::format("waits for launch {} of {}", launch, standing_.work)
                                          : "waits for " + withoutComma(user_.slotOf(work))});
    // Ranks that do the same need not use the same queues and slots.
    if (!isUsersKernel(work) && !work.submitted.span) standing_.work.clear();
  }

  void awaitCollective(const Span& span) {
    standing_.awaits = Awaits::Collective;
    standing_.awaitedCall = span.isRccls() ? span.detail : 0;
  }

  bool awaitsOthers(const HangSnapshot::Thread& thread) {
    if (const Span& span = thread.call.span; span.isRccls() && !span.is(SpanRole::Leave)) {
      awaitCollective(span);
    } else if (!user_.mpiCallOf(thread).empty()) {
      standing_.awaits = Awaits::Mpi;
    } else if (waitsForChild(thread)) {
      standing_.awaits = Awaits::Child;
    } else {
      return false;
    }
    return true;
  }

  bool awaitsShared(const WaitGraph::Node& end) {
    const auto* signal = end.as<HangSnapshot::Signal>();
    const auto* work = end.as<HangSnapshot::Work>();
    if (signal != nullptr) standing_.awaitedKeys = sharedKeysOf(snapshot_, *signal);
    if (work != nullptr) standing_.awaitedKeys = sharedKeysAwaitedBy(snapshot_, *work);
    if (standing_.awaitedKeys.empty()) return false;
    standing_.awaits = Awaits::Shared;
    standing_.awaitedObject = signal != nullptr ? "a shared signal" : "a value in shared memory";
    standing_.knowsAwaitedKey = signal != nullptr || work->awaits;
    return true;
  }

  const HangSnapshot& snapshot_;
  const Wording& words_;
  const UserWords user_;
  Standing standing_;
};

}  // namespace

void Standing::setCollectives(std::vector<CollectiveCall> calls, const Wording& words) {
  collectives = std::move(calls);
  trace::putInOrder(collectives);
  collectives.shrink_to_fit();
  for (const CollectiveCall& call : collectives) {
    if (!sites.contains(call.span.site)) sites[call.span.site] = placeOfCall({.span = call.span}, words);
  }
}

const CollectiveCall* Standing::callNumbered(Word number) const {
  const auto found = std::ranges::lower_bound(collectives, number, {},
                                              [](const CollectiveCall& call) { return call.span.detail; });
  return found != collectives.end() && found->span.detail == number ? &*found : nullptr;
}

Standing standingOfHang(const HangSnapshot& snapshot, const Wording& words, const WaitGraph& graph,
                        const Finding& finding) {
  return StandingWriter(snapshot, words).ofHang(graph, finding);
}

Standing standingOfSilence(const HangSnapshot& snapshot, const Wording& words) {
  return StandingWriter(snapshot, words).ofSilence();
}

}  // namespace hsareplay::diagnosis
