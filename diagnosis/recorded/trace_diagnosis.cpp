#include "diagnosis/recorded/trace_diagnosis.h"

#include <fmt/core.h>

#include <csignal>
#include <ranges>
#include <set>

#include "diagnosis/brief/user_words.h"
#include "diagnosis/explain.h"
#include "diagnosis/recorded/recorded_process.h"
#include "diagnosis/recorded/stuck_device.h"
#include "diagnosis/recorded/work_details.h"
#include "rocm/api/value_text.h"
#include "trace/text/event_text.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;
using WorkState = protocol::HangSnapshot::Work::State;

// Describes the end of a trace as a snapshot, for the diagnosis that live runs get.
class SnapshotBuilder {
 public:
  SnapshotBuilder(const RecordedState& state, const Summary& summary)
      : state_(state), objects_(state.objects), summary_(summary), holds_(inferHolds(state, summary)) {}

  protocol::HangSnapshot build(const LiveProcess* live) && {
    snapshot_.active = summary_.active;
    snapshot_.toolCode = state_.toolCode;
    snapshot_.threads = state_.stuckThreads(summary_);
    if (live != nullptr) {
      addLiveThreads(live->threads());
    } else if (summary_.stacks) {
      addRecordedThreads(*summary_.stacks);
    }
    addOtherThreads();
    for (protocol::HangSnapshot::Thread& thread : snapshot_.threads) {
      explainWaitInsideCall(thread);
      if (state_.threads.contains(ThreadId{thread.host.number}))
        thread.terms.recordedThread = thread.host.number;
      thread.terms.recordedTid = thread.host.tid;
    }
    for (const auto& [number, handler] : objects_.handlers()) {
      const auto& [signal, condition, operand] = handler.awaited;
      const protocol::HangSnapshot::Handler described{{signal, condition, operand},
                                                      callSiteOf(handler.registration)};
      if (handler.reachesRuntime && handler.isRunning) snapshot_.runningHandler = described;
      if (handler.reachesRuntime && !handler.isRunning) snapshot_.handlers.push_back(described);
    }
    for (const auto& [handle, queue] : objects_.queues()) addQueue(handle, queue);
    for (const auto& [event, slot] : state_.unseen)
      addPacket(slot.queue, slot.packet, slot.label, slot.state);
    addCopies();
    addWorkDetails(snapshot_.work, state_, holds_);
    addWithheldCompletions();
    addSignals();
    return std::move(snapshot_);
  }

 private:
  std::uint32_t unusedNumber() const {
    std::uint32_t unused = state_.threads.empty() ? 0 : number(state_.threads.rbegin()->first) + 1;
    for (const protocol::HangSnapshot::Thread& thread : snapshot_.threads)
      unused = std::max(unused, thread.host.number + 1);
    return unused;
  }

  void addLiveThreads(const std::vector<HostThread>& liveThreads) {
    for (HostThread host : liveThreads) {
      const auto recorded =
          std::ranges::find(state_.threads, host.tid, [](const auto& entry) { return entry.second.tid; });
      const bool isRecorded = recorded != state_.threads.end();
      if (isRecorded && recorded->second.samples) continue;
      host.number = isRecorded ? number(recorded->first) : unusedNumber();
      const auto known =
          std::ranges::find(snapshot_.threads, host.number,
                            [](const protocol::HangSnapshot::Thread& one) { return one.host.number; });
      if (known != snapshot_.threads.end()) {
        known->host = host;
        continue;
      }
      const bool runsHandlers = isRecorded && recorded->second.runsHandlers;
      snapshot_.threads.push_back({.host = host, .runsHandlers = runsHandlers, .idle = runsHandlers});
    }
  }

  void addRecordedThreads(const fb::StacksT& stacks) {
    std::vector<HostThread> hosts;
    std::map<std::int32_t, std::int32_t> holders;
    for (const auto& stack : stacks.threads)
      holders[hosts.emplace_back(hostThreadOf(*stack)).tid] = static_cast<std::int32_t>(stack->holder);
    addLiveThreads(hosts);
    for (protocol::HangSnapshot::Thread& thread : snapshot_.threads) {
      // The thread has left its loop of polls.
      if (thread.polls && thread.host.object != 0 && !thread.host.timed)
        thread = {.host = thread.host, .runsHandlers = thread.runsHandlers, .handler = thread.handler};
      // How the runtime waits is of no interest.
      if (!thread.signals.empty() || thread.queue != 0) thread.host = {thread.host.number, thread.host.tid};
      for (const protocol::HangSnapshot::Thread& other : snapshot_.threads) {
        if (thread.host.object != 0 && other.host.tid == holders[thread.host.tid])
          thread.host.other = other.host.number;
      }
    }
  }

  // hsa_init and hsa_shut_down run the tools' code. The second, and hsa_queue_destroy, wait for a running
  // handler.
  void explainWaitInsideCall(protocol::HangSnapshot::Thread& thread) const {
    const FunctionId call = thread.call.function;
    if (isOneOf<FunctionId::hsa_init, FunctionId::hsa_shut_down>(call) && thread.host.object != 0 &&
        !thread.host.timed) {
      thread.outer = std::exchange(thread.call, {});
    } else if (isOneOf<FunctionId::hsa_shut_down, FunctionId::hsa_queue_destroy>(call) && !thread.inTool) {
      thread.needsHandlerThread = std::ranges::any_of(
          snapshot_.threads, [](const auto& one) { return one.runsHandlers && one.handler; });
    }
  }

  void addOtherThreads() {
    if (snapshot_.threads.empty())
      snapshot_.threads.push_back({.host = {.number = 0, .wait = HostWait::Unseen}});
    if (std::ranges::none_of(snapshot_.threads, &protocol::HangSnapshot::Thread::runsHandlers)) {
      const auto recorded =
          std::ranges::find_if(state_.threads, [](const auto& entry) { return entry.second.runsHandlers; });
      snapshot_.threads.push_back(
          {.host = {.number = recorded != state_.threads.end() ? number(recorded->first) : unusedNumber()},
           .runsHandlers = true,
           .idle = true});
    }
    for (const protocol::HangSnapshot::Thread& thread : snapshot_.threads) {
      if (thread.idle) snapshot_.threadNames[thread.host.number] = "the handler thread";
    }
  }

  protocol::HangSnapshot::Work& addPacket(Word queue, const AqlPacket& packet, const PacketLabel& label,
                                          WorkState state) {
    const std::string* kernel = objects_.kernelOf(packet);
    return snapshot_.work.emplace_back(
        protocol::HangSnapshot::Work{.state = state,
                                     .queue = queue,
                                     .label = label,
                                     .packet = packet,
                                     .kernel = kernel != nullptr ? *kernel : "",
                                     .completion = packet.completion()});
  }

  void addQueue(Word handle, const TracedQueue& queue) {
    protocol::HangSnapshot::Queue& described = snapshot_.queues.emplace_back(
        protocol::HangSnapshot::Queue{handle, objects_.nameOf(Type::Queue, handle), queue.size});
    const Word read = frontOf(state_, queue).position;
    for (const TracedPacket& packet : queue.packets) {
      if (holds_.byEvent.contains(packet.event)) {
        addPacket(handle, packet.aql, packet.label, WorkState::Presumed);
      } else if (holds_.shutBarriers.contains(packet.event)) {
        addPacket(handle, packet.aql, packet.label, WorkState::Blocked).blockers = state_.blockersOf(packet);
      } else if (packet.position >= queue.firstUnrung()) {
        addPacket(handle, packet.aql, packet.label, WorkState::NotRung);
      } else if (packet.position >= read && !packet.isComplete) {
        addPacket(handle, packet.aql, packet.label, WorkState::Behind);
      }
    }
    if (!queue.isRewritten) return;
    for (const CallInFlight& open : summary_.inFlight) {
      if (!described.lockHolder && describe(open.call.function).role == Role::Store &&
          objects_.rewrittenQueueOf(open.call) == handle)
        described.lockHolder = number(open.call.thread);
    }
    for (const Submission& submission : queue.submissions) {
      if (submission.index >= queue.handled)
        addPacket(handle, submission.aql, {.index = submission.index},
                  described.lockHolder ? WorkState::InHandler : WorkState::Parked);
    }
  }

  void addCopies() {
    for (const auto& [id, copy] : objects_.copies()) {
      if (!copy.ordinal || !copy.completion) continue;
      std::vector<Word> blockers = state_.blockersOf(copy);
      // Which engine took a copy is not recorded, so each stands alone.
      snapshot_.work.push_back({.state = blockers.empty() ? WorkState::Presumed : WorkState::Blocked,
                                .engine = *copy.ordinal,
                                .label = {.index = *copy.ordinal, .origin = copy.call.origin},
                                .submitted = callSiteOf(copy.call),
                                .completion = copy.completionHandle(),
                                .blockers = std::move(blockers)});
    }
  }

  void addWithheldCompletions() {
    for (const Word handle : snapshot_.orphanedSignals()) {
      const TracedSignal* signal = objects_.signal(handle);
      if (signal == nullptr || signal->producers.empty()) continue;
      const Producer& last = signal->producers.back();
      const Submission* owed = objects_.submissionOwedBy(last);
      if (owed != nullptr && owed->forwarded)
        addPacket(last.queue, owed->forwarded->aql, owed->forwarded->label, WorkState::Withheld);
    }
  }

  void addSignals() {
    std::set<Word> named = snapshot_.awaitedSignals();
    for (const protocol::HangSnapshot::Work& work : snapshot_.work)
      named.insert({work.completion, work.label.originalCompletion});
    named.erase(0);
    for (const Word handle : named) {
      protocol::HangSnapshot::Signal& described = snapshot_.signals.emplace_back(
          protocol::HangSnapshot::Signal{.handle = handle, .name = objects_.nameOf(Type::Signal, handle)});
      const TracedSignal* signal = objects_.signal(handle);
      described.alive = signal != nullptr;
      if (signal == nullptr) continue;
      described.value = signal->sampled();
      described.exposed = signal->isExposed;
      described.created = callSiteOf(signal->creation);
      described.written = callSiteOf(signal->lastWrite);
      described.completedSince = signal->completedSince;
    }
  }

  const RecordedState& state_;
  const TraceState& objects_;
  const Summary& summary_;
  const Holds holds_;
  protocol::HangSnapshot snapshot_;
};

std::string endingOf(const Summary& summary) {
  return summary.ending ? endingText(*summary.ending) : "its tail is cut off";
}

bool hasCrashed(const Summary& summary) {
  return summary.ending && summary.ending->reason == fb::Reason::Signalled &&
         isOneOf<SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS>(summary.ending->status);
}

std::vector<std::string> notesOnCallsInFlight(const Summary& summary) {
  std::vector<std::string> notes;
  for (const CallInFlight& open : summary.inFlight) {
    if (open.call.origin == Origin::Runtime ||
        (open.call.tap == Tap::Lower && open.call.origin != Origin::Tool))
      continue;
    notes.push_back(fmt::format("thread {} {} {}, event {}", number(open.call.thread),
                                open.pollResult ? "kept calling" : "was in",
                                callText(open.call, summary.state), number(open.call.id)));
  }
  return notes;
}

Report reportNoHang(const Summary& summary) {
  Report report;
  if (summary.complete) {
    report.message = fmt::format("No hang: {}.", endingOf(summary));
    return report;
  }
  report.notes = notesOnCallsInFlight(summary);
  if (!report.notes.empty()) report.cause = Cause::Slow;
  report.message =
      report.notes.empty()
          ? "No hang that HSA has a part in: no thread was waiting in the runtime when the trace ends."
          : fmt::format(
                "Work that is merely slow: there was progress {} ms before the trace ends, and a hang takes "
                "{} ms without any.",
                summary.withoutProgress / 1'000'000, Summary::kStuckAfter / 1'000'000);
  return report;
}

class TraceDiagnosis {
 public:
  TraceDiagnosis(const TraceSource& source, const Summary& summary, const std::string& symbols)
      : source_(source), summary_(summary), symbols_(symbols) {}

  Report ofHang(const LiveProcess* live) {
    const RecordedState state(source_);
    protocol::HangSnapshot snapshot = SnapshotBuilder(state, summary_).build(live);
    const RecordedProcess process = annotate(snapshot);
    snapshot.stuckFor = summary_.silence();
    snapshot.mayEnd = mayGiveUp(snapshot);
    if (snapshot.mayEnd)
      snapshot.notes.emplace_back("a poll, or a wait with a timeout, may still give up by itself");
    Report report = explain({.verdict = Verdict::Hang, .snapshot = std::move(snapshot)}, live, &process);
    report.notes.push_back(fmt::format("nothing progressed for the last {:.1f} s", silence()));
    return report;
  }

  // ROCr aborts the process after a GPU's fault.
  Report ofCrash() {
    Report report;
    report.message = fmt::format("A crash, and no hang: {}.", endingOf(summary_));
    report.brief.headline = report.message;
    report.notes = notesOnCallsInFlight(summary_);
    protocol::HangSnapshot snapshot;
    const RecordedState state(source_, [&](const RecordedState& then, EventId /*event*/,
                                           const fb::DeviceError& error) {
      if (!report.brief.lines.empty()) return;
      report.brief.lines.push_back(
          {"fault", error.status() == 0
                        ? fmt::format("a GPU's access to the address {:#x} failed", error.address())
                        : fmt::format("a queue had the error {}", valueText(Type::Status, error.status()))});
      const std::optional<FaultedDispatch> dispatch = inferFaultedDispatch(then, error);
      const std::string* kernel = dispatch ? then.objects.kernelOf(dispatch->packet.aql) : nullptr;
      if (kernel == nullptr) return;
      report.brief.lines.back().text += ", probably in this kernel (inferred)";
      report.brief.isInferred = true;
      snapshot.queues.push_back({dispatch->queue, then.objects.nameOf(Type::Queue, dispatch->queue)});
      snapshot.work.push_back({.queue = dispatch->queue,
                               .label = dispatch->packet.label,
                               .packet = dispatch->packet.aql,
                               .kernel = *kernel});
    });
    if (snapshot.work.empty()) return report;
    const RecordedProcess process = annotate(snapshot);
    const Wording words(snapshot, {.recorded = &process});
    std::ranges::copy(UserWords(snapshot, words).linesOf(snapshot.work.front()),
                      std::back_inserter(report.brief.lines));
    return report;
  }

  Report ofSilence() {
    constexpr std::size_t kMostThreads = 4;
    Report report;
    report.message = fmt::format("No hang is proven, but the process was silent{} for the last {:.1f} s.",
                                 summary_.waitsInHsa() ? "" : " outside HSA", silence());
    report.brief.headline = report.message;
    const RecordedState state(source_);
    protocol::HangSnapshot snapshot = SnapshotBuilder(state, summary_).build(nullptr);
    const RecordedProcess process = annotate(snapshot);
    const Wording words(snapshot, {.recorded = &process});
    const UserWords user(snapshot, words);
    std::size_t threads = 0;
    for (const protocol::HangSnapshot::Thread& thread : snapshot.threads) {
      if (thread.idle || thread.host.wait == HostWait::Unseen || words.isRuntimes(thread) ||
          words.backtrace(thread.host.number).empty() || ++threads > kMostThreads)
        continue;
      std::vector<Brief::Line> lines = user.linesOf(thread, "thread");
      if (thread.host.wait == HostWait::Spin) lines.front().text += ", running";
      if (thread.host.wait == HostWait::Sleep) lines.front().text += ", asleep";
      if (thread.host.object != 0 && thread.host.wait != HostWait::Join)
        lines.front().text += ", waiting on " + words.hostObject(thread.host);
      std::ranges::move(lines, std::back_inserter(report.brief.lines));
    }
    for (const protocol::HangSnapshot::Work& work : snapshot.work) {
      if (work.state != WorkState::Presumed || !isUsersKernel(work)) continue;
      std::ranges::move(user.linesOf(work), std::back_inserter(report.brief.lines));
      report.brief.lines.push_back({"", "Nothing shows that this kernel has finished."});
      break;
    }
    report.brief.advice = {
        "A thread that runs, sleeps or waits for a descriptor may still go on. If it waits for another "
        "process, diagnose that one."};
    addBacktraces(report, snapshot, words);
    return report;
  }

  std::vector<std::string> notes;

 private:
  double silence() const { return static_cast<double>(summary_.silence()) / kSecond; }

  // Whether all of the program's waits in HSA are polls or have timeouts. HIP repeats its own for ever.
  bool mayGiveUp(const protocol::HangSnapshot& snapshot) const {
    const auto isFinite = [&](const CallInFlight& open) {
      const Function& function = describe(open.call.function);
      const auto thread = std::ranges::find(snapshot.threads, number(open.call.thread),
                                            [](const auto& one) { return one.host.number; });
      return open.isIdle ||
             (thread != snapshot.threads.end() && !thread->call.span.is(SpanRole::Wait) &&
              (open.pollResult || (isWait(function.role) &&
                                   asSigned(function.argument(open.call.args, Usage::Timeout) + 1) > 0)));
    };
    return summary_.waitsInHsa() && std::ranges::all_of(summary_.inFlight, isFinite);
  }

  RecordedProcess annotate(protocol::HangSnapshot& snapshot) {
    RecordedProcess process(source_, snapshot);
    if (!symbols_.empty()) notes = process.addSymbolsFrom(symbols_);
    if (summary_.stacks && !summary_.stacks->problem.empty()) notes.push_back(summary_.stacks->problem);
    return process;
  }

  const TraceSource& source_;
  const Summary& summary_;
  const std::string& symbols_;
};

// One thread may be stuck while the others go on. A long wait that leads to no work may be an idle worker's.
void addLongWait(Report& report, const TraceSource& source, Summary& summary, const std::string& symbols) {
  constexpr std::size_t kMostWaits = 4;
  std::vector<CallInFlight> waits = std::move(summary.inFlight);
  std::erase_if(waits, [&](const CallInFlight& open) {
    return open.call.origin != Origin::Program || open.call.tap != Tap::Upper || open.isIdle ||
           !isWait(describe(open.call.function).role) ||
           summary.duration - open.call.time < Summary::kStuckAfter;
  });
  for (const CallInFlight& wait : waits | std::views::take(kMostWaits)) {
    summary.inFlight = {wait};
    summary.withoutProgress = summary.duration - wait.call.time;
    Report ifStuck = TraceDiagnosis(source, summary, symbols).ofHang(nullptr);
    if (!isOneOf<Cause::Device, Cause::Cycle>(ifStuck.cause)) continue;
    report.message = fmt::format(
        "No hang is proven, because the process still makes progress, but thread {} has been in one wait for "
        "{:.1f} s.",
        number(wait.call.thread), static_cast<double>(summary.withoutProgress) / kSecond);
    report.brief = {report.message, std::move(ifStuck.brief.lines), std::move(ifStuck.brief.advice)};
    return;
  }
}

}  // namespace

Report diagnoseTrace(const TraceSource& source, const LiveProcess* live, const std::string& symbols) {
  Summary summary = summarize(source);
  TraceDiagnosis diagnosis(source, summary, symbols);
  const bool wasSilent =
      !summary.complete && summary.stacks && (!summary.waitsInHsa() || summary.withoutProgress == 0);
  Report report = summary.isStuck()     ? diagnosis.ofHang(live)
                  : hasCrashed(summary) ? diagnosis.ofCrash()
                  : wasSilent           ? diagnosis.ofSilence()
                                        : reportNoHang(summary);
  if (!summary.isStuck() && report.cause == Cause::Slow) addLongWait(report, source, summary, symbols);
  std::ranges::move(diagnosis.notes, std::back_inserter(report.notes));
  report.complete = summary.complete;
  if (!summary.complete) report.notes.push_back("the trace is incomplete: " + endingOf(summary));
  std::ranges::copy(summary.systemEvents, std::back_inserter(report.notes));
  addGaps(report, summary.gaps.texts());
  return report;
}

}  // namespace hsareplay::diagnosis
