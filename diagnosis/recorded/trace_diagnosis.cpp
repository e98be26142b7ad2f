#include "diagnosis/recorded/trace_diagnosis.h"

#include <fmt/core.h>

#include <csignal>
#include <ranges>
#include <set>

#include "diagnosis/brief/user_words.h"
#include "diagnosis/explain.h"
#include "diagnosis/recorded/recorded_process.h"
#include "diagnosis/recorded/recorded_standing.h"
#include "diagnosis/recorded/stuck_device.h"
#include "diagnosis/recorded/trace_snapshot.h"
#include "rocm/api/value_text.h"
#include "trace/text/event_text.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

std::string endingOf(const Summary& summary) {
  return summary.ending ? endingText(*summary.ending) : "its tail is cut off";
}

bool mayEndStuck(const TraceSource& source) {
  try {
    const std::optional<fb::EndingT> ending = TraceReader(source).skipToEnding();
    return !ending || !isOneOf<fb::Reason::Exited, fb::Reason::Replaced>(ending->reason);
  } catch (const Error&) {
    return false;  // Reading from the start will say where the damage is.
  }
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
  // `state` is read from the trace when it is first needed, unless it is there already.
  TraceDiagnosis(const TraceSource& source, const Summary& summary, std::optional<RecordedState>& state,
                 const std::string& symbols)
      : source_(source), summary_(summary), state_(state), symbols_(symbols) {}

  Report ofHang(const LiveProcess* live) {
    protocol::HangSnapshot snapshot = snapshotOf(state(), summary_, live);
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
    protocol::HangSnapshot snapshot = snapshotOf(state(), summary_, nullptr);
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
      if (work.state != protocol::HangSnapshot::Work::State::Presumed || !isUsersKernel(work)) continue;
      std::ranges::move(user.linesOf(work), std::back_inserter(report.brief.lines));
      report.brief.lines.push_back({"", "Nothing shows that this kernel has finished."});
      break;
    }
    report.brief.advice = {
        "A thread that runs, sleeps or waits for a descriptor may still go on. If it waits for another "
        "process, diagnose that one."};
    addBacktraces(report, snapshot, words);
    Standing standing = standingOfSilence(snapshot, words);
    standing.setCollectives(process.collectives(), words);
    report.standing = std::make_shared<const Standing>(std::move(standing));
    addOwnCommunicators(report);
    return report;
  }

  std::vector<std::string> notes;

 private:
  const RecordedState& state() { return state_ ? *state_ : state_.emplace(source_); }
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
    RecordedProcess process(source_, summary_, snapshot);
    if (!symbols_.empty()) notes = process.addSymbolsFrom(symbols_);
    if (summary_.stacks && !summary_.stacks->problem.empty()) notes.push_back(summary_.stacks->problem);
    return process;
  }

  const TraceSource& source_;
  const Summary& summary_;
  std::optional<RecordedState>& state_;
  const std::string& symbols_;
};

// One thread may be stuck while the others go on. A long wait that leads to no work may be an idle worker's.
void addLongWait(Report& report, const TraceSource& source, Summary& summary,
                 std::optional<RecordedState>& state, const std::string& symbols) {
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
    Report ifStuck = TraceDiagnosis(source, summary, state, symbols).ofHang(nullptr);
    if (!isOneOf<Cause::Device, Cause::Cycle>(ifStuck.cause)) continue;
    report.message = fmt::format(
        "No hang is proven, because the process still makes progress, but thread {} has been in one wait for "
        "{:.1f} s.",
        number(wait.call.thread), static_cast<double>(summary.withoutProgress) / kSecond);
    report.brief = {report.message, std::move(ifStuck.brief.lines), std::move(ifStuck.brief.advice)};
    return;
  }
}

Report reportOn(const TraceSource& source, Summary summary, std::optional<RecordedState>& state,
                const LiveProcess* live, const std::string& symbols) {
  TraceDiagnosis diagnosis(source, summary, state, symbols);
  const bool wasSilent =
      !summary.complete && summary.stacks && (!summary.waitsInHsa() || summary.withoutProgress == 0);
  Report report = summary.isStuck()     ? diagnosis.ofHang(live)
                  : hasCrashed(summary) ? diagnosis.ofCrash()
                  : wasSilent           ? diagnosis.ofSilence()
                                        : reportNoHang(summary);
  if (!summary.isStuck() && report.cause == Cause::Slow) addLongWait(report, source, summary, state, symbols);
  std::ranges::move(diagnosis.notes, std::back_inserter(report.notes));
  report.complete = summary.complete;
  if (!summary.complete) report.notes.push_back("the trace is incomplete: " + endingOf(summary));
  std::ranges::copy(summary.systemEvents, std::back_inserter(report.notes));
  addGaps(report, summary.gaps.texts());
  return report;
}

}  // namespace

JobProcess diagnoseProcess(const TraceSource& source, const LiveProcess* live, const std::string& symbols) {
  RecordedStanding standing;
  // Following every packet costs less than another pass, but a program that has exited needs neither.
  std::optional<RecordedState> state;
  if (mayEndStuck(source)) state.emplace();
  Summary summary = standing.read(source, state ? &*state : nullptr);
  JobProcess process = processOf(summary);
  process.report = reportOn(source, std::move(summary), state, live, symbols);
  standing.complete(process.report);
  return process;
}

Report diagnoseTrace(const TraceSource& source, const LiveProcess* live, const std::string& symbols) {
  std::optional<RecordedState> state;
  return reportOn(source, summarize(source), state, live, symbols);
}

}  // namespace hsareplay::diagnosis
