#include "cli/agent_output.h"
#include "cli/console.h"
#include "trace/error.h"

namespace hsareplay::cli {

int replay(const ReplayArguments& arguments) {
  replay::Report report = superviseKeepingFiles(launchOf(arguments), arguments.options);
  // The engine has said what is wrong with the trace or with a tool.
  if (!report.complete && report.exitStatus == kExitBadInput) return kExitBadInput;
  report.exitStatus.reset();
  print(toText(report));
  flushOutput();
  if (!arguments.options.report.empty()) writeOutput(arguments.options.report, "report", toJson(report));
  if (!report.missedAim.empty()) throw Error(report.missedAim);
  return report.verdict == replay::Verdict::Ok ? kExitFine : kExitFinding;
}

}  // namespace hsareplay::cli
