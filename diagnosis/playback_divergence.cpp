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
  if (divergence.trace.empty()) return;
  try {
    const trace::TraceSource source = trace::TraceSource::open(divergence.trace);
    trace::TraceReader reader(source);
    reader.skipTimes();
    trace::HostState host;
    while (const trace::Event* event = reader.next()) {
      if (trace::factOf<fb::Place>(*event) != nullptr) host.observe(*event);
    }
    if (divergence.recordedSite != 0)
      report.recordedPlace = sourcePlaceOf(RecordedProcess(host).frameAt(divergence.recordedSite));
    const std::optional<fb::EndingT>& ending = reader.ending();
    const bool endsEarly =
        !ending || (ending->reason != fb::Reason::Exited && ending->reason != fb::Reason::Ended &&
                    ending->reason != fb::Reason::Replaced);
    if (endsEarly && divergence.recordedCall.empty())
      report.notes.emplace_back(
          "the recording does not reach the recorded program's exit, so the live program may merely have got "
          "further");
  } catch (const Error& error) {
    report.notes.push_back(std::string("the recorded source line is not known: ") + error.what());
  }
}

// A launch from a library, from a header or from Python has the user's line further up the stack.
void addLiveSide(Report& report, const protocol::CallSite& site, const ProcessView& live,
                 const protocol::HangSnapshot* snapshot) {
  const Word address = site.span ? site.span.site : site.caller;
  if (address == 0) return;
  report.livePlace = sourcePlaceOf(live.frameAt(address));
  if (snapshot == nullptr) return;
  protocol::HangSnapshot own;
  own.threadNames = snapshot->threadNames;
  std::ranges::copy_if(snapshot->threads, std::back_inserter(own.threads),
                       [&](const auto& thread) { return thread.host.number == site.thread; });
  if (own.threads.empty()) return;
  const Wording words(own, {&live});
  // The thread has moved on if the difference showed only when the work ran.
  if (std::ranges::count(words.backtrace(site.thread), address, &Frame::address) == 0) return;
  addBacktraces(report, own, words);
  constexpr std::string_view kAt = " at ";
  const std::string at = UserWords(own, words).at(own.threads.front());
  if (at.starts_with(kAt) && at.substr(kAt.size()) != report.livePlace.line)
    report.livePlace = {at.substr(kAt.size()),
                        fmt::format("{}, through {}", at.substr(kAt.size()), report.livePlace.text)};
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
  if (report.message.empty()) report.message = brief.headline;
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
