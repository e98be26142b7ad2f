#include "diagnosis/playback_divergence.h"

#include <fmt/core.h>

#include "diagnosis/brief/user_words.h"
#include "diagnosis/explain.h"
#include "diagnosis/recorded/recorded_process.h"

namespace hsareplay::diagnosis {
namespace {

SourcePlace sourcePlaceOf(const Frame& frame) {
  if (frame.module.empty() || frame.isOurs()) return {};
  return {frame.isInHeader ? "" : frame.line, frame.brief()};
}

// The recorder writes a place when it has looked the address up, which may be long after the address's use.
void addRecordedSide(Report& report, const Divergence& divergence) {
  if (divergence.trace.empty() || divergence.recordedSite == 0) return;
  try {
    const trace::TraceSource source = trace::TraceSource::open(divergence.trace);
    trace::TraceReader reader(source);
    reader.skipTimes();
    trace::HostState host;
    while (const trace::Event* event = reader.next()) {
      if (trace::factOf<fb::Place>(*event) != nullptr) host.observe(*event);
    }
    report.recordedPlace = sourcePlaceOf(RecordedProcess(host).frameAt(divergence.recordedSite));
  } catch (const Error& error) {
    report.notes.push_back(std::string("the recorded source line is not known: ") + error.what());
  }
}

// Some differences show only when the work runs, or when later work fails to match.
bool isStillSubmitting(const protocol::HangSnapshot::Thread& thread, const protocol::CallSite& site,
                       bool hasGoneOn) {
  const protocol::CallSite& now = thread.call ? thread.call : thread.outer;
  if (!now || hasGoneOn) return false;
  if (site.span) return now.span == site.span;
  // A packet's site is where its slot was reserved, and the packet is read at the doorbell.
  return now.call == site.call ||
         (writesIndex(describe(site.function).role) && describe(now.function).role == Role::Store);
}

// A launch from a library, from a header or from Python has the user's line further up the stack.
void addLiveSide(Report& report, const protocol::CallSite& site, const ProcessView& live,
                 const protocol::HangSnapshot* snapshot) {
  const Word address = site.span ? site.span.site : site.caller;
  if (address == 0) return;
  SourcePlace& place = report.livePlace = sourcePlaceOf(live.frameAt(address));
  if (snapshot == nullptr) return;
  const auto found =
      std::ranges::find(snapshot->threads, site.thread, [](const auto& one) { return one.host.number; });
  if (found == snapshot->threads.end()) return;
  const bool isThere = isStillSubmitting(*found, site, !report.message.empty());
  if (!isThere && !place.line.empty()) return;

  protocol::HangSnapshot own;
  own.threadNames = snapshot->threadNames;
  own.threads.push_back({.host = found->host, .call = site});
  const Wording words(own, {&live});
  const UserWords user(own, words);
  addBacktraces(report, own, words);
  for (Backtrace& stack : report.backtraces) {
    stack.frames = user.ownFrames(own.threads.front());
    if (!isThere) stack.thread += ", which has gone on since it submitted the work";
  }
  std::erase_if(report.backtraces,
                [](const Backtrace& stack) { return stack.frames.empty() && stack.python.empty(); });
  if (!isThere) return;
  constexpr std::string_view kAt = " at ";
  const std::string at = user.at(own.threads.front());
  if (placeOfCall(site, words).starts_with(kAt) || !at.starts_with(kAt)) return;
  place.line = at.substr(kAt.size());
  place.text = place.text.empty() ? place.line : fmt::format("{}, through {}", place.line, place.text);
}

std::string headlineOf(const Divergence& divergence) {
  if (divergence.call.empty()) return "The program ends without work that its recording has.";
  if (divergence.recordedCall.empty()) return "The program submits work that its recording does not have.";
  return "The program departs from its recording.";
}

}  // namespace

void explainPlaybackDivergence(Report& report, const ProcessView* live,
                               const protocol::HangSnapshot* snapshot) {
  if (!report.divergence) return;
  const Divergence divergence = *report.divergence;
  if (live != nullptr) addLiveSide(report, divergence.site, *live, snapshot);
  addRecordedSide(report, divergence);

  Brief& brief = report.brief;
  brief.headline = headlineOf(divergence);
  if (!report.message.empty())
    brief.headline += ' ' + report.message + (report.message.ends_with('.') ? "" : ".");
  report.message = brief.headline;
  const auto addSide = [&](const char* label, const std::string& work, const SourcePlace& place) {
    if (work.empty()) return;
    brief.lines.push_back({label, work});
    if (!place.text.empty()) brief.lines.push_back({"", "from " + place.text});
  };
  addSide("live", divergence.call, report.livePlace);
  addSide("recorded", divergence.recordedCall, report.recordedPlace);
  if (!divergence.field.empty()) {
    brief.lines.push_back({"differs", divergence.field});
    if (!divergence.replayed.empty()) brief.lines.push_back({"", "live:     " + divergence.replayed});
    if (!divergence.recorded.empty()) brief.lines.push_back({"", "recorded: " + divergence.recorded});
  }
  if (!divergence.trace.empty()) brief.lines.push_back({"trace", divergence.trace});
  brief.advice.emplace_back(
      "If the change is intended, record the program again on a GPU, with --with results.");
  report.notes.emplace_back(
      "playback tests host code, not kernels: no kernel ran, and all results came from the trace");
}

}  // namespace hsareplay::diagnosis
