#include "diagnosis/page/page.h"

#include <fmt/core.h>

#include <filesystem>

#include "diagnosis/page/graph_svg.h"
#include "diagnosis/page/markup.h"
#include "diagnosis/page/page_style.h"
#include "diagnosis/page/timeline.h"
#include "rocm/api/value_text.h"
#include "trace/state/summary.h"
#include "trace/text/event_text.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

constexpr std::string_view kLegend =
    "<p class=\"legend\">An arrow means &ldquo;waits for&rdquo;. Added by: "
    "<span><i class=\"program\"></i>the program</span> <span><i class=\"tool\"></i>the tool</span> "
    "<span><i class=\"runtime\"></i>the runtime</span> <span><i class=\"inferred\"></i>inferred</span> "
    "<span><i class=\"cause\"></i>the way to the cause</span></p>\n";

std::string headingOf(const Report& report) {
  if (!report.brief.headline.empty()) return htmlText(report.brief.headline);
  if (report.cause == Cause::Slow) return "The work may be merely slow";
  return report.verdict == Verdict::Ok ? "No hang" : fmt::format("Verdict: {}", nameOf(report.verdict));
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

std::string waitHtml(const Wait& wait, const std::string& id) {
  return fmt::format("<li{} class=\"{}\"><code>{}</code> waits for <code>{}</code> <b>({})</b><br>{}</li>\n",
                     id.empty() ? "" : " id=\"" + id + '"', classesOf(wait), htmlText(wait.waiter),
                     htmlText(wait.waitsFor), nameOf(wait.origin), htmlText(wait.reason));
}

// The way to the cause by threads, calls, streams and locks. Each step opens into the HSA waits that it
// stands for.
std::string stepsHtml(const Report& report) {
  const std::vector<std::vector<Brief::Line>>& steps = report.brief.steps;
  if (steps.empty()) return {};
  const std::span path = std::span(report.waits).first(steps.size());
  std::string html;
  std::size_t shown = 0;
  std::size_t cycleStep = 0;
  for (std::size_t first = 0, end = 0; first < path.size(); first = end) {
    for (++end; end < path.size() && steps[end].empty();) ++end;
    html +=
        fmt::format("<details class=\"step\"><summary><small>{}. {}</small> ", ++shown,
                    htmlText(steps[first].front().label == "blocks" ? "thread" : steps[first].front().label));
    for (const Brief::Line& line : steps[first])
      html +=
          &line == &steps[first].front() ? htmlText(line.text) : "<span>" + htmlText(line.text) + "</span>";
    html += "</summary><ul class=\"waits\">\n";
    Wait arrow;
    for (const Wait& wait : path.subspan(first, end - first)) {
      html += waitHtml(wait, "");
      arrow.inferred = arrow.inferred || wait.inferred;
      if (wait.origin == Origin::Tool) arrow.origin = wait.origin;
      if (wait.waiterId == path.back().waitsForId) cycleStep = shown;
    }
    html += fmt::format("</ul></details>\n<div class=\"arrow {}\">&darr; waits for{}{}</div>\n",
                        classesOf(arrow), arrow.origin == Origin::Tool ? ", because of the tool" : "",
                        arrow.inferred ? " (inferred)" : "");
  }
  return html + fmt::format("<div class=\"step end\">{}</div>\n",
                            cycleStep != 0 ? fmt::format("step {} again", cycleStep)
                                           : htmlText(path.back().waitsFor));
}

std::string waitsHtml(const Report& report, std::string_view idPrefix) {
  std::vector<Wait> waits = report.waits;
  std::ranges::stable_partition(waits, &Wait::isCause);
  std::string html = fmt::format(
      "<h2>Who waits for whom</h2>\n{}<details class=\"more\"><summary>All the waits, in HSA's "
      "terms</summary>\n"
      "<p>{}</p>\n{}<div class=\"scrolls\">{}</div>\n<ol class=\"waits\">\n",
      stepsHtml(report), htmlText(report.message), kLegend, graphSvg(waits, idPrefix));
  for (std::size_t i = 0; const Wait& wait : waits)
    html += waitHtml(wait, fmt::format("{}{}", idPrefix, ++i));
  return html + "</ol></details>\n";
}

std::string stacksHtml(const std::vector<Backtrace>& backtraces) {
  std::string html = backtraces.empty() ? "" : "<h2>Stacks</h2>\n";
  for (const Backtrace& backtrace : backtraces) {
    html += fmt::format("<details{}><summary>{}</summary><ol class=\"stack\">\n",
                        backtrace.leadsToCause ? " open" : "", htmlText(backtrace.thread));
    for (const std::string& frame : backtrace.python)
      html += fmt::format("<li class=\"python\">{} in Python</li>\n", htmlText(frame));
    for (const std::string& frame : backtrace.frames) html += fmt::format("<li>{}</li>\n", htmlText(frame));
    html += "</ol></details>\n";
  }
  return html;
}

std::string listHtml(std::string_view heading, const std::vector<std::string>& items) {
  if (items.empty()) return {};
  std::string html = fmt::format("<h2>{}</h2>\n<ul>\n", heading);
  for (const std::string& item : items) html += fmt::format("<li>{}</li>\n", htmlText(item));
  return html + "</ul>\n";
}

}  // namespace

std::string briefHtml(const Brief& brief) {
  std::string html;
  for (const auto& [label, text] : brief.lines)
    html += fmt::format("<dt>{}</dt><dd>{}</dd>\n", htmlText(label), htmlText(text));
  for (const std::string& advice : brief.advice)
    html += fmt::format("<dt>{}</dt><dd class=\"advice\">{}</dd>\n",
                        &advice == &brief.advice.front() ? "try" : "", htmlText(advice));
  return html.empty() ? html : "<dl class=\"brief\">\n" + html + "</dl>\n";
}

std::string htmlArticle(const Report& report, const TraceSource& source) {
  const Summary summary = summarize(source);
  std::string html =
      fmt::format("<article>\n<h1 class=\"{}\">{}</h1>\n{}{}", nameOf(report.verdict), headingOf(report),
                  aboutTrace(report, source, summary), briefHtml(report.brief));
  if (report.waits.empty() && report.message != report.brief.headline)
    html += "<p>" + htmlText(report.message) + "</p>\n";
  // A page may hold several traces.
  if (!report.waits.empty())
    html += waitsHtml(report, fmt::format("wait-{:x}-", std::hash<std::string>{}(source.name()) & 0xffffff));
  std::vector<std::string> calls;
  calls.reserve(report.events.size());
  for (const Involvement& involved : report.events) calls.push_back(involved.what + ' ' + involved.text);
  return html + listHtml("The calls involved", calls) + "<h2>The last moments</h2>\n" +
         timelineHtml(report, source, summary) + stacksHtml(report.backtraces) +
         listHtml("Gaps", report.gaps) + listHtml("Notes", report.notes) + "</article>\n";
}

std::string htmlPage(std::string_view title, std::string_view articles) {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
      "'unsafe-inline'; script-src 'unsafe-inline'\">\n"
      "<title>Diagnosis of "
      "{}</title>\n<style>{}</style>\n</head>\n<body>\n{}<script>{}</script>\n</body>\n</html>\n",
      htmlText(title), kPageStyle, articles, kPageScript);
}

}  // namespace hsareplay::diagnosis
