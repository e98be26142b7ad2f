#include "diagnosis/recorded/trace_diagnosis.h"

#include <fmt/core.h>

#include "diagnosis/explain.h"
#include "diagnosis/recorded/trace_snapshot.h"
#include "trace/text/event_text.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

std::string endingOf(const Summary& summary) {
  return summary.ending ? endingText(*summary.ending) : "its tail is cut off";
}

Report reportNoHang(const Summary& summary) {
  Report report;
  if (summary.complete) {
    report.message = fmt::format("No hang: {}.", endingOf(summary));
    return report;
  }
  for (const CallInFlight& open : summary.inFlight) {
    if (open.call.origin == Origin::Runtime ||
        (open.call.tap == Tap::Lower && open.call.origin != Origin::Tool))
      continue;
    report.notes.push_back(fmt::format("thread {} {} {}, event {}", number(open.call.thread),
                                       open.pollResult ? "kept calling" : "was in",
                                       callText(open.call, summary.state), number(open.call.id)));
  }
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

}  // namespace

Report diagnoseTrace(const TraceSource& source, const LiveProcess* live) {
  const Summary summary = summarize(source);
  Report report;
  if (summary.isStuck()) {
    protocol::ProcessResult notice;
    notice.verdict = Verdict::Hang;
    notice.snapshot = snapshotAtEnd(RecordedState(source), summary,
                                    live != nullptr ? live->threads() : std::vector<HostThread>{});
    report = explain(std::move(notice), live);
    report.notes.push_back(fmt::format("nothing progressed for the last {:.1f} s",
                                       static_cast<double>(summary.withoutProgress) / 1e9));
  } else {
    report = reportNoHang(summary);
  }
  report.complete = summary.complete;
  if (!summary.complete) report.notes.push_back("the trace is incomplete: " + endingOf(summary));
  return report;
}

}  // namespace hsareplay::diagnosis
