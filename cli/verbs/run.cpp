#include <fmt/core.h>

#include <cstdio>

#include "cli/job_input.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "harness/launch/launch_plan.h"
#include "os/error.h"
#include "os/text/printable.h"

namespace hsareplay::cli {
namespace {

// Stdout is the command's.
void toStderr(const std::string& text) {
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

}  // namespace

int run(const RunArguments& arguments) {
  using protocol::Verdict;
  harness::LaunchPlan plan = harness::planLaunch(arguments);
  if (!arguments.options.report.empty()) checkOutputPath(arguments.options.report, "report", plan);
  std::ranges::for_each(plan.notes, tell);
  if (!arguments.options.agentFolder.empty()) prepareFolder(arguments.options.agentFolder);
  plan.supervised.letsLeftoversFinish = true;
  plan.supervised.launch.script.notesMissingResults = true;
  std::size_t notesShown = 0;
  plan.supervised.onFinding = [&](const diagnosis::Report& finding) {
    toStderr(
        "hsareplay: " + std::string(diagnosis::nameOf(finding.verdict)) +
        (finding.process ? (finding.job ? ", traced to " : " in ") + printable(finding.process->name) : "") +
        '\n' + detailsOf(finding, layoutFor(stderr)));
    if (notesShown == 0) notesShown = finding.notes.size();
  };
  const diagnosis::Report report = harness::superviseKeepingFiles(
      plan, arguments.options,
      [&](std::size_t pass) { tell(fmt::format("counter pass {} of {}", pass, plan.agents.passes)); });

  diagnosis::Report rest;
  rest.notes.assign(
      report.notes.begin() + static_cast<std::ptrdiff_t>(std::min(notesShown, report.notes.size())),
      report.notes.end());
  const bool reachedLimit = report.timedOut && report.verdict == Verdict::Failed;
  const bool isUntold = reachedLimit || report.verdict == Verdict::Crash ||
                        (report.verdict == Verdict::Failed && (report.process || !report.processes.empty()));
  if (report.seed || isUntold) toStderr("hsareplay: " + headlineOf(report));
  toStderr(detailsOf(isUntold ? report : rest));
  if (!arguments.options.report.empty()) writeOutput(arguments.options.report, "report", toJson(report));
  if (!report.unreachedDispatch.empty()) throw Error(report.unreachedDispatch);
  if (reachedLimit) return kExitHang;
  return exitStatusOfRun(diagnosis::nameOf(report.verdict), report.exitStatus.value_or(kExitFine));
}

}  // namespace hsareplay::cli
