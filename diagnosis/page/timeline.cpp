#include "diagnosis/page/timeline.h"

#include <fmt/core.h>

#include <deque>

#include "diagnosis/page/markup.h"
#include "diagnosis/report.h"
#include "rocm/api/value_text.h"
#include "trace/state/trace_state.h"
#include "trace/text/event_text.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

constexpr std::size_t kMostLanes = 8;
constexpr std::size_t kEventsPerLane = 40;
constexpr std::size_t kTimelineEvents = 80;
constexpr std::size_t kLongestEntry = 400;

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

}  // namespace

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

}  // namespace hsareplay::diagnosis
