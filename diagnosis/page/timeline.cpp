#include "diagnosis/page/timeline.h"

#include <fmt/core.h>

#include <deque>

#include "diagnosis/page/markup.h"
#include "diagnosis/process_view.h"
#include "os/text/printable.h"
#include "rocm/api/value_text.h"
#include "trace/text/event_text.h"
#include "trace/text/host_text.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

class Timeline {
 public:
  Timeline(const Report& report, const Summary& summary) : report_(report), summary_(summary) {
    for (const CallInFlight& open : summary.inFlight)
      inFlight_[open.call.id] = open.pollResult ? "still polling" : "never returned";
    for (const EventId callback : summary.openCallbacks) inFlight_[callback] = "never returned";
  }

  // Texts are dear, so a first pass finds where the last moments begin.
  void read(const TraceSource& source) {
    std::deque<EventId> last;
    visit(source, [&](const NestedEvent& nested) {
      if (!opensBar(nested)) return;
      last.push_back(nested.id);
      if (last.size() > kMostBars) last.pop_front();
    });
    if (last.empty()) return;
    first_ = last.front();
    visit(source, [this](const NestedEvent& nested) { observe(nested); });
  }

  std::string html() const {
    if (lanes_.empty()) return "<p>The trace holds no calls.</p>\n";
    const auto length = static_cast<double>(std::max<Nanoseconds>(end_ - start_, 1)) * (1 + kMargin);
    std::array<std::string, 3> columns;  // The names, the last moments, and the time since.
    for (const auto& [lane, bars] : lanes_) {
      columns[0] += "<div>" + htmlText(nameOfLane(lane)) + "</div>";
      std::string since;
      columns[1] += "<div class=\"lane\">";
      for (const Bar& bar : bars) {
        columns[1] += barHtml(bar, length);
        if (!bar.state.empty() && (since.empty() || std::get<Row>(lane) != Row::Work))
          since = barHtml(bar, 0);
      }
      columns[1] += "</div>\n";
      columns[2] += "<div class=\"lane\">" + since + "</div>\n";
    }
    const std::string since = summary_.complete ? "" : "<div class=\"since\">" + columns[2] + "</div>";
    return fmt::format(
        "<figure data-from=\"{:.9f}\" data-length=\"{:.9f}\"><div class=\"zoom\" hidden><button value=\"2\" "
        "aria-label=\"Zoom in\">+</button> "
        "<button value=\"0.5\" aria-label=\"Zoom out\">&minus;</button> <button value=\"0\">Fit</button> "
        "<output></output> "
        "<small>The wheel zooms too.</small></div>\n<div class=\"timeline\"><div class=\"names\">{}</div>\n"
        "<div class=\"view\" tabindex=\"0\"><div>{}</div></div>{}</div>\n<figcaption class=\"about\">{}A "
        "tick on a stream or a "
        "queue is the time at which a packet was submitted. <code>hsareplay dump</code> has every "
        "event.</figcaption></figure>\n",
        secondsOf(start_), length / kSecond, columns[0], columns[1], since,
        summary_.complete ? ""
                          : fmt::format("Right of the dashed line is what was still under way at the end, "
                                        "after {:.1f} s without progress. ",
                                        secondsOf(summary_.silence())));
  }

 private:
  enum class Row : std::uint8_t { Hip, Hsa, Work };
  // Threads come first. A lane of work has a name in place of a thread.
  using Lane = std::tuple<std::string, ThreadId, Row>;
  struct Bar {
    Nanoseconds start = 0;
    std::optional<Nanoseconds> end{};
    Origin origin = Origin::Program;
    std::string label{};
    std::string details{};
    std::string_view state{};  // Empty unless it lasts to the end.
  };

  static constexpr std::size_t kMostBars = 400;
  static constexpr std::size_t kLongestText = 400;
  static constexpr double kMargin = 0.04;  // So that what began last can be seen.

  static double secondsOf(Nanoseconds time) { return static_cast<double>(time) / kSecond; }

  template <class Visit>
  static void visit(const TraceSource& source, Visit each) {
    TraceReader reader(source);
    NestedEventReader events(reader);
    while (const std::optional<NestedEvent> nested = events.next()) each(*nested);
  }

  static bool opensBar(const NestedEvent& nested) {
    const Kind kind = nested.event.kind;
    return kind == Kind::SpanEnter || (kind == Kind::Packet && nested.event.tap == Tap::Upper) ||
           (isOneOf<Kind::Enter, Kind::CallbackEnter>(kind) && nested.depth == 0);
  }

  static std::string nameOfLane(const Lane& lane) {
    const auto& [name, thread, row] = lane;
    return row == Row::Work ? name
                            : fmt::format("thread {}: {}", number(thread), row == Row::Hip ? "HIP" : "HSA");
  }

  // With a length of 0, for the column of what is still under way.
  std::string barHtml(const Bar& bar, double length) const {
    const auto percentOf = [&](Nanoseconds time) {
      return 100 * static_cast<double>(std::clamp(time, start_, end_) - start_) / length;
    };
    const std::string place =
        length == 0 ? ""
                    : fmt::format(" style=\"left:{:.5f}%;width:{:.5f}%\"", percentOf(bar.start),
                                  (bar.state.empty() ? percentOf(bar.end.value_or(bar.start)) : 100) -
                                      percentOf(bar.start));
    const std::vector<std::string> ends = wrapLabel(bar.details, kLongestText / 2, 2);
    return fmt::format("<div class=\"bar {}{}\"{} title=\"{:.6f} s: {}{}{}{}\"><span>{}</span></div>",
                       nameOf(bar.origin), bar.state.empty() ? "" : " open", place, secondsOf(bar.start),
                       htmlText(ends.front()), ends.size() > 1 ? htmlText(ends.back()) : "",
                       bar.state.empty() ? "" : "; ", bar.state, htmlText(bar.label));
  }

  void observe(const NestedEvent& nested) {
    const Event& event = nested.event;
    state_.observe(nested);
    host_.observe(event);
    if (nested.id == first_) start_ = event.time;
    const bool isRecent = nested.id >= first_;
    if (isRecent && opensBar(nested)) end_ = event.time;
    if (event.kind == Kind::Packet && event.tap == Tap::Upper) return addPacket(nested, isRecent);
    if (isSpan(event.kind)) return addSpan(event, isRecent);
    if (inFlight_.contains(nested.id) || (isRecent && opensBar(nested))) {
      const std::string text = eventText(nested, state_).substr(event.kind == Kind::Repeat ? 0 : 2);
      lanes_[{"", event.thread, Row::Hsa}].push_back(
          {event.time,
           {},
           event.origin,
           text.substr(0, text.find('(')),
           text,
           inFlight_.contains(nested.id) ? inFlight_[nested.id] : ""});
    } else if (const auto lane = nested.entry != nullptr && nested.depth == 0
                                     ? lanes_.find({"", event.thread, Row::Hsa})
                                     : lanes_.end();
               lane != lanes_.end() && !lane->second.back().end) {
      end_ = lane->second.back().end.emplace(event.time);
    }
  }

  // Only an exit tells that an old span is of no interest.
  void addSpan(const Event& event, bool isRecent) {
    const Lane lane{"", event.thread, Row::Hip};
    if (const Span span = event.kind == Kind::SpanEnter ? spanOf(event) : Span();
        span && span.function()->hasExit()) {
      const auto place = host_.places().find(span.site);
      const std::string text = spanText(span);
      lanes_[lane].push_back(
          {event.time,
           {},
           Origin::Program,
           text,
           place != host_.places().end() ? text + ", from " + placeText(place->second) : text,
           "never returned"});
    } else if (const auto found = lanes_.find(lane); event.kind == Kind::SpanExit && found != lanes_.end()) {
      found->second.back().state = {};
      found->second.back().end = event.time;
      if (isRecent) end_ = event.time;
      if (!isRecent) lanes_.erase(found);
    }
  }

  void addPacket(const NestedEvent& nested, bool isRecent) {
    if (!isRecent && report_.unfinishedPackets.empty()) return;
    const Event& event = nested.event;
    const std::string queue = state_.nameOf(Type::Queue, event.words[0]);
    const bool isUnfinished = report_.unfinishedPackets.contains({queue, event.words[1]});
    if (!isRecent && !isUnfinished) return;
    const AqlPacket packet = packetOf(event);
    const std::string* kernel = state_.kernelOf(packet);
    const std::string stream = streamText(host_.spanOf(event.thread).stream);
    lanes_[{stream.empty() ? queue : stream + " on " + queue, {}, Row::Work}].push_back(
        {event.time,
         {},
         event.origin,
         kernel != nullptr ? withoutSignature(demangle(*kernel)) : std::string(packet.typeName()),
         eventText(nested, state_),
         isUnfinished ? "unfinished" : ""});
  }

  const Report& report_;
  const Summary& summary_;
  std::map<EventId, std::string_view> inFlight_;
  TraceState state_;
  HostState host_;
  EventId first_{};
  Nanoseconds start_ = 0;
  Nanoseconds end_ = 0;
  std::map<Lane, std::vector<Bar>> lanes_;
};

}  // namespace

std::string timelineHtml(const Report& report, const TraceSource& source, const Summary& summary) {
  Timeline timeline(report, summary);
  timeline.read(source);
  return timeline.html();
}

}  // namespace hsareplay::diagnosis
