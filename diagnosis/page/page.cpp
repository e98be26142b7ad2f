#include "diagnosis/page/page.h"

#include <fmt/core.h>

#include <deque>
#include <filesystem>

#include "diagnosis/page/graph_svg.h"
#include "diagnosis/page/markup.h"
#include "rocm/api/value_text.h"
#include "trace/state/summary.h"
#include "trace/text/event_text.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

constexpr std::size_t kMostLanes = 8;
constexpr std::size_t kEventsPerLane = 40;
constexpr std::size_t kTimelineEvents = 80;
constexpr std::size_t kLongestEntry = 400;

// Origins differ in words and inference in dashes too, so nothing depends on colour alone.
constexpr std::string_view kStyle = R"css(
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --faint: #59636e; --rule: #d1d9e0; --box: #f6f8fa;
  --program: #0b5cad; --tool: #b35000; --runtime: #6e40c9; --bad: #c21f32; --good: #1a7f37; --mark: #fff4d6; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0d1117; --ink: #e6edf3; --faint: #9198a1; --rule: #3d444d; --box: #161b22;
    --program: #6cb6ff; --tool: #ffa657; --runtime: #c9a0ff; --bad: #ff7b72; --good: #56d364; --mark: #33290f; }
}
body { margin: 2rem auto; padding: 0 1.2rem; max-width: 76rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
article + article { margin-top: 3rem; border-top: 3px solid var(--rule); }
h1 { margin-bottom: .2rem; color: var(--bad); } h1.ok { color: var(--good); }
h2 { margin-top: 2rem; font-size: 1.15rem; border-bottom: 1px solid var(--rule); }
.about, small, .legend { color: var(--faint); } .message { font-size: 1.1rem; }
code, .node text, .timeline td { font: 13px ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace; }
.program { --origin: var(--program); } .tool { --origin: var(--tool); } .runtime { --origin: var(--runtime); }
.scrolls { overflow-x: auto; }
.node rect { fill: var(--box); stroke: var(--rule); } .node text { fill: var(--ink); }
.node.cause rect { fill: var(--mark); stroke: var(--ink); stroke-width: 1.5; }
.node.repeat rect { fill: none; stroke-dasharray: 3 3; } .node.repeat text { fill: var(--faint); }
.node.cause.end rect { stroke: var(--bad); stroke-width: 2.5; }
.edge path { fill: none; stroke: var(--origin); stroke-width: 1.25; } .edge.cause path { stroke-width: 3.5; }
.edge.inferred path { stroke-dasharray: 5 3; }
.edge polygon, .edge text { fill: var(--origin); } .edge text { font-size: 12px; }
.edge .beside { text-anchor: middle; paint-order: stroke; stroke: var(--page); stroke-width: 7; stroke-linejoin: round; }
.legend span { margin-right: 1.2rem; white-space: nowrap; }
.legend i { display: inline-block; width: 2rem; margin-right: .4rem; vertical-align: middle;
  border-top: 2px solid var(--origin, var(--ink)); }
.legend .inferred { border-top-style: dashed; } .legend .cause { border-top-width: 5px; }
.waits { padding-left: 2.6rem; }
.waits li { margin: .35rem 0; padding: .25rem .6rem; border-left: 3px solid var(--origin); }
.waits li.inferred { border-left-style: dashed; } .waits li.cause { background: var(--mark); }
.waits li:target { outline: 2px solid var(--origin); } .waits b, .timeline b { color: var(--origin); }
.timeline { border-collapse: collapse; width: 100%; }
.timeline th { text-align: left; white-space: nowrap; border-bottom: 1px solid var(--rule); }
.timeline th, .timeline td { padding: 2px 8px; vertical-align: top; }
.timeline td { font-size: 12px; } .timeline td:not(.lane) { width: 1px; white-space: nowrap; color: var(--faint); }
.timeline .lane { min-width: 16rem; border-left: 1px solid var(--rule); }
.timeline div { padding: 2px 6px; background: var(--box); border-left: 3px solid var(--origin); }
.timeline .open { background: var(--mark); } .timeline strong { color: var(--bad); }
)css";

constexpr std::string_view kLegend =
    "<p class=\"legend\">An arrow means &ldquo;waits for&rdquo;. Added by: "
    "<span><i class=\"program\"></i>the program</span> <span><i class=\"tool\"></i>the tool</span> "
    "<span><i class=\"runtime\"></i>the runtime</span> <span><i class=\"inferred\"></i>inferred</span> "
    "<span><i class=\"cause\"></i>the way to the cause</span></p>\n";

std::string headingOf(const Report& report) {
  switch (report.cause) {
    case Cause::Cycle: return "Hang: a cycle of waits";
    case Cause::Unsatisfiable: return "Hang: a wait that nobody can satisfy";
    case Cause::Livelock: return "Hang: activity without progress";
    case Cause::Device: return "Hang: the device does not finish";
    case Cause::Slow: return "The work may be merely slow";
    default:
      return report.verdict == Verdict::Ok ? "No hang" : fmt::format("Verdict: {}", nameOf(report.verdict));
  }
}

std::string aboutTrace(const Report& report, const TraceSource& source, const Summary& summary) {
  return fmt::format(
      "<p class=\"about\">Verdict <code>{}</code> for <code>{}</code>, a trace of <code>{}</code>: {} events "
      "in {:.3f} "
      "seconds, and then {}.</p>\n",
      nameOf(report.verdict), htmlText(std::filesystem::path(source.name()).filename().string()),
      htmlText(summary.header.program), summary.events, static_cast<double>(summary.duration) / 1e9,
      htmlText(summary.ending ? endingText(*summary.ending) : "its tail is cut off"));
}

std::string waitsHtml(std::vector<Wait> waits, std::string_view idPrefix) {
  std::ranges::stable_partition(waits, &Wait::isCause);
  std::string html = fmt::format(
      "<h2>Who waits for whom</h2>\n{}<div class=\"scrolls\">{}</div>\n<h2>The waits in words</h2>\n<ol "
      "class=\"waits\">\n",
      kLegend, graphSvg(waits, idPrefix));
  for (std::size_t i = 0; const Wait& wait : waits) {
    html += fmt::format(
        "<li id=\"{}{}\" class=\"{}\"><code>{}</code> waits for <code>{}</code> <b>({})</b><br>{}</li>\n",
        idPrefix, ++i, classesOf(wait), htmlText(wait.waiter), htmlText(wait.waitsFor), nameOf(wait.origin),
        htmlText(wait.reason));
  }
  return html + "</ol>\n";
}

std::string listHtml(std::string_view heading, const std::vector<std::string>& items) {
  if (items.empty()) return {};
  std::string html = fmt::format("<h2>{}</h2>\n<ul>\n", heading);
  for (const std::string& item : items) html += fmt::format("<li>{}</li>\n", htmlText(item));
  return html + "</ul>\n";
}

// A return is shown with its entry, and a call that a tool forwards only once.
bool hasOwnEntry(const NestedEvent& nested) {
  const Event& event = nested.event;
  const bool forwarded = event.kind == Kind::Enter && event.tap == Tap::Lower && nested.parent != nullptr &&
                         nested.parent->kind == Kind::Enter && nested.parent->function == event.function;
  return nested.entry == nullptr && event.kind != Kind::Sweep && event.kind != Kind::Detail && !forwarded;
}

struct Lanes {
  std::map<ThreadId, std::deque<EventId>> events;
  std::size_t omitted = 0;
};

// Threads that are inside a call come first, and then those that were active last.
Lanes chooseLanes(const TraceSource& source, const Summary& summary) {
  std::map<ThreadId, std::deque<EventId>> all;
  std::optional<ThreadId> sampler;
  TraceReader reader(source);
  NestedEventReader stacks(reader);
  while (const std::optional<NestedEvent> nested = stacks.next()) {
    if (!hasOwnEntry(*nested)) continue;
    // Samples from before the last packet say nothing about the end.
    const Kind kind = nested->event.kind;
    if (kind == Kind::SignalSample || kind == Kind::QueueSample) sampler = nested->event.thread;
    if (kind == Kind::Packet && sampler) all.erase(*sampler);
    std::deque<EventId>& last = all[nested->event.thread];
    last.push_back(nested->id);
    if (last.size() > kEventsPerLane) last.pop_front();
  }
  std::vector<std::tuple<bool, EventId, ThreadId>> ranking;
  for (const auto& [thread, last] : all) {
    const auto isOwn = [id = thread](const CallInFlight& open) { return open.call.thread == id; };
    ranking.emplace_back(std::ranges::any_of(summary.inFlight, isOwn), last.back(), thread);
  }
  std::ranges::sort(ranking, std::greater{});
  ranking.resize(std::min(ranking.size(), kMostLanes));
  Lanes lanes{{}, all.size() - ranking.size()};
  for (const auto& [blocked, last, thread] : ranking) {
    std::deque<EventId>& events = lanes.events[thread] = all[thread];
    while (events.size() > kTimelineEvents / ranking.size()) events.pop_front();
  }
  return lanes;
}

struct TimelineEntry {
  ThreadId thread{};
  Origin origin{};
  Nanoseconds time = 0;
  std::string text;
  std::string_view state{};
};

std::string shortened(std::string text) {
  if (text.starts_with("> ")) text.erase(0, 2);
  if (text.size() <= kLongestEntry) return text;
  const std::vector<std::string> ends = wrapLabel(text, kLongestEntry / 2, 2);
  return ends.front() + ends.back();
}

// A table of each thread's last events, with a column for each thread and time running downwards. Calls that
// never returned are in it however old they are.
std::string timelineHtml(const TraceSource& source, const Summary& summary) {
  const Lanes lanes = chooseLanes(source, summary);
  if (lanes.events.empty()) return "<p>The trace holds no calls.</p>\n";
  std::map<EventId, TimelineEntry> entries;
  for (const auto& [thread, events] : lanes.events) {
    for (const EventId event : events) entries[event];
  }
  for (const CallInFlight& open : summary.inFlight) {
    if (lanes.events.contains(open.call.thread))
      entries[open.call.id].state = open.pollResult ? "still polling" : "never returned";
  }

  std::map<ThreadId, std::string> threadNames;
  TraceState state;
  TraceReader reader(source);
  NestedEventReader stacks(reader);
  while (const std::optional<NestedEvent> nested = stacks.next()) {
    const Event& event = nested->event;
    state.observe(*nested);
    if (const auto* start = factOf<fb::ThreadStart>(event);
        start != nullptr && lanes.events.contains(event.thread))
      threadNames[event.thread] = flatbuffers::GetString(start->name());
    const auto entry = entries.find(nested->entry != nullptr ? nested->entry->id : nested->id);
    if (entry == entries.end()) continue;
    const std::string text = eventText(*nested, state);
    if (nested->entry == nullptr) {
      entry->second = {event.thread, event.origin, event.time, shortened(text), entry->second.state};
    } else if (const std::size_t result = text.find(" = "); result != std::string::npos) {
      entry->second.text += shortened(text.substr(result));
    }
  }

  std::string html = "<div class=\"scrolls\"><table class=\"timeline\">\n<tr><th>Event</th><th>Seconds</th>";
  for (const auto& [thread, events] : lanes.events)
    html += fmt::format("<th class=\"lane\">thread {} <small>{}</small></th>", number(thread),
                        htmlText(threadNames[thread]));
  html += "</tr>\n";
  for (const auto& [id, entry] : entries) {
    html += fmt::format("<tr><td>{}</td><td>{:.6f}</td>", number(id), static_cast<double>(entry.time) / 1e9);
    for (const auto& [thread, events] : lanes.events) {
      html += "<td class=\"lane\">";
      if (thread == entry.thread) {
        html += fmt::format("<div class=\"{}{}\">{}{}{}</div>", nameOf(entry.origin),
                            entry.state.empty() ? "" : " open",
                            entry.origin == Origin::Tool ? "<b>tool</b> " : "", htmlText(entry.text),
                            entry.state.empty() ? "" : fmt::format(" <strong>{}</strong>", entry.state));
      }
      html += "</td>";
    }
    html += "</tr>\n";
  }
  html += "</table></div>\n";
  if (lanes.omitted > 0)
    html +=
        fmt::format("<p>Threads that are not shown: {}. <code>hsareplay dump</code> has every event.</p>\n",
                    lanes.omitted);
  return html;
}

}  // namespace

std::string htmlArticle(const Report& report, const TraceSource& source) {
  const Summary summary = summarize(source);
  std::string html = fmt::format("<article>\n<h1 class=\"{}\">{}</h1>\n{}", nameOf(report.verdict),
                                 headingOf(report), aboutTrace(report, source, summary));
  if (!report.message.empty()) html += fmt::format("<p class=\"message\">{}</p>\n", htmlText(report.message));
  // A page may hold several traces.
  if (!report.waits.empty())
    html += waitsHtml(report.waits,
                      fmt::format("wait-{:x}-", std::hash<std::string>{}(source.name()) & 0xffffff));
  std::vector<std::string> calls;
  calls.reserve(report.events.size());
  for (const Involvement& involved : report.events) calls.push_back(involved.what + ' ' + involved.text);
  html += listHtml("The calls involved", calls) + listHtml("Notes", report.notes);
  return html + "<h2>The last events of each thread</h2>\n" + timelineHtml(source, summary) + "</article>\n";
}

std::string htmlPage(std::string_view title, std::string_view articles) {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
      "'unsafe-inline'\">\n"
      "<title>Diagnosis of {}</title>\n<style>{}</style>\n</head>\n<body>\n{}</body>\n</html>\n",
      htmlText(title), kStyle, articles);
}

}  // namespace hsareplay::diagnosis
