// A report as text: the brief, what to try, and then the evidence.
#include <fmt/core.h>

#include "diagnosis/report.h"
#include "os/text/printable.h"

namespace hsareplay::diagnosis {
namespace {

class ReportText {
 public:
  ReportText(const Report& report, const Layout& layout) : report_(report), layout_(layout) {}

  std::string whole() && {
    if (!report_.brief.headline.empty()) addBrief();
    // The first finding of --check may be the verdict too.
    const bool isOfChecks = !report_.findings.empty() && report_.message == report_.findings.front().message;
    if (!report_.message.empty() && report_.message != report_.brief.headline && !isOfChecks) {
      if (!text_.empty()) text_ += '\n';
      addLine("  ", report_.rule.empty() ? report_.message : report_.rule + ": " + report_.message);
    }
    if (const auto& divergence = report_.divergence; divergence && !divergence->isPlayback) {
      text_ += fmt::format("  event {}, thread {}: {}\n  {} differs\n    recorded: {}\n    replayed: {}\n",
                           number(divergence->event), number(divergence->thread), divergence->call,
                           divergence->field, divergence->recorded, divergence->replayed);
    }
    if (!isOfChecks) addEvents(report_.events);
    addWaits();
    addStacks();
    for (const auto& [rule, message, events, process] : report_.findings) {
      addLine("  ", fmt::format("{}{}: {}", rule, process ? " in " + process->name : "", message));
      addEvents(events);
    }
    for (const std::string& gap : report_.gaps) addLine("gap: ", gap);
    for (const std::string& note : report_.notes) addLine("note: ", note);
    if (hasLeftOut_) addLine("note: ", "--verbose adds the waits and stacks that do not lead to the cause");
    return std::move(text_);
  }

 private:
  static constexpr std::size_t kBriefColumns = 110;
  static constexpr const char* kBoldRed = "1;31";
  static constexpr const char* kBold = "1";
  static constexpr const char* kCyan = "36";

  std::string painted(std::string_view words, const char* colour) const {
    return layout_.hasColour && colour != nullptr ? fmt::format("\x1b[{}m{}\x1b[0m", colour, words)
                                                  : std::string(words);
  }

  // Lines break at spaces only, so that a file's name stays whole. `margin` is the width of `start`.
  void addBroken(std::string start, std::size_t margin, const std::string& words, std::size_t columns,
                 const char* colour = nullptr) {
    constexpr std::size_t kNarrowest = 40;
    const std::string safe = printable(words);
    const std::size_t width = columns == 0 ? safe.size() : std::max(columns, margin + kNarrowest) - margin;
    for (std::string_view rest = safe; !rest.empty(); start.assign(margin, ' ')) {
      std::size_t end = rest.size() <= width ? rest.size() : rest.rfind(' ', width);
      // A break after a comma keeps a call together with its place.
      if (const std::size_t comma = rest.rfind(", ", width - 1);
          rest.size() > width && comma != std::string_view::npos && comma > width / 2)
        end = comma + 1;
      if (end == std::string_view::npos) end = std::min(rest.find(' '), rest.size());
      text_ += start + painted(rest.substr(0, end), colour) + '\n';
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
  }

  void addLine(std::string_view start, const std::string& words) {
    addBroken(std::string(start), start.size() + 2, words, layout_.columns);
  }

  void addEvents(const std::vector<Involvement>& events) {
    for (const Involvement& event : events) addLine("    ", event.what + ' ' + event.text);
  }

  void addBrief() {
    const std::size_t columns =
        layout_.columns != 0 ? std::min(layout_.columns, kBriefColumns) : kBriefColumns;
    addBroken("", 0, report_.brief.headline, columns, report_.verdict == Verdict::Ok ? kBold : kBoldRed);
    const auto addLabelled = [&](std::string_view label, const std::string& words) {
      const std::string start = fmt::format("  {:<9}", label);
      addBroken(painted(start, label.empty() ? nullptr : kCyan), start.size(), words, columns);
    };
    for (const auto& [label, words] : report_.brief.lines) addLabelled(label, words);
    for (const std::string& advice : report_.brief.advice)
      addLabelled(&advice == &report_.brief.advice.front() ? "try" : "", advice);
  }

  void addWaits() {
    if (!report_.waits.empty()) text_ += '\n';
    for (const Wait& wait : report_.waits) {
      if (!isShown(wait.isCause)) continue;
      const std::string addedBy =
          wait.origin == trace::Origin::Program ? "" : fmt::format(" [{}]", nameOf(wait.origin));
      addLine("  ", fmt::format("{} waits for {}: {}{}", wait.waiter, wait.waitsFor, wait.reason, addedBy));
    }
  }

  void addStacks() {
    for (const Backtrace& backtrace : report_.backtraces) {
      if (!isShown(backtrace.leadsToCause)) continue;
      text_ += "\n  " + painted(printable(backtrace.thread) + ':', kBold) + '\n';
      for (const std::string& frame : backtrace.python) text_ += "    " + printable(frame) + " in Python\n";
      for (const std::string& frame : backtrace.frames) text_ += "    " + printable(frame) + '\n';
    }
  }

  bool isShown(bool leadsToCause) {
    hasLeftOut_ = hasLeftOut_ || (!leadsToCause && !layout_.isWhole);
    return leadsToCause || layout_.isWhole;
  }

  const Report& report_;
  const Layout& layout_;
  std::string text_;
  bool hasLeftOut_ = false;
};

}  // namespace

std::string headlineOf(const Report& report) {
  return fmt::format("{}: {} dispatch{} on {}{}{}\n", nameOf(report.verdict), report.dispatches,
                     report.dispatches == 1 ? "" : "es", report.backend == "mock" ? "the mock" : "ROCr",
                     report.seed ? fmt::format(", seed {}, digest {:016x}", *report.seed, report.digest) : "",
                     report.process
                         ? (report.job ? ", traced to " : ", in ") + printable(report.process->name)
                     : report.processes.empty() ? ""
                                                : fmt::format(", in {} processes", report.processes.size()));
}

std::string detailsOf(const Report& report, const Layout& layout) {
  return ReportText(report, layout).whole();
}

}  // namespace hsareplay::diagnosis
