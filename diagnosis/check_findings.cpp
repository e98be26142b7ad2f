#include "diagnosis/check_findings.h"

#include <fmt/core.h>

#include "diagnosis/wording.h"

namespace hsareplay::diagnosis {
namespace {

// The compiler makes several calls of one line, as when it unrolls a loop.
void mergeEqual(std::vector<CheckFinding>& findings) {
  for (auto first = findings.begin(); first != findings.end(); ++first) {
    const auto equal =
        std::ranges::remove_if(std::next(first), findings.end(), [&](const CheckFinding& other) {
          return other.message == first->message &&
                 std::ranges::equal(other.events, first->events, {}, &Involvement::text, &Involvement::text);
        });
    if (equal.empty()) continue;
    first->message += fmt::format(", for each of {} calls at this place", equal.size() + 1);
    findings.erase(equal.begin(), equal.end());
  }
}

}  // namespace

Report explainFindings(const std::vector<protocol::Violation>& findings, const ProcessView* live) {
  const protocol::HangSnapshot noThreads;
  const Wording words(noThreads, {live});
  Report report;
  for (const auto& [rule, message, steps] : findings) {
    if (rule.empty()) {
      report.notes.push_back(message);
      continue;
    }
    report.verdict = Verdict::Violation;
    CheckFinding& finding = report.findings.emplace_back(CheckFinding{rule, message});
    for (const auto& [what, site] : steps) {
      const Frame frame = words.frameOf(site);
      const std::string text =
          site.span ? fmt::format("by the {} in {}{}", nameOf(site.origin), site.span.function()->name,
                                  frame.module.empty() ? "" : ", from " + frame.brief())
                    : words.site(site);
      finding.events.push_back({what, text, site, frame.line});
    }
  }
  mergeEqual(report.findings);
  return report;
}

void addCheckFindings(Report& report, Report found) {
  for (std::string& note : found.notes) {
    if (std::ranges::count(report.notes, note) == 0) report.notes.push_back(std::move(note));
  }
  report.findings = std::move(found.findings);
  const bool hasFailed = report.verdict == Verdict::Failed && !report.timedOut;
  if (report.findings.empty() || (report.verdict != Verdict::Ok && !hasFailed)) return;
  if (hasFailed) report.notes.push_back(report.message);
  const CheckFinding& first = report.findings.front();
  report.verdict = Verdict::Violation;
  report.rule = first.rule;
  report.message = first.message;
  report.events = first.events;
  report.process = first.process;
}

}  // namespace hsareplay::diagnosis
