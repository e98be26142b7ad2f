#include "cli/output.h"
#include "cli/verbs.h"
#include "harness/launch/launch_plan.h"
#include "os/error.h"

namespace hsareplay::cli {

int replay(const ReplayArguments& arguments) {
  harness::LaunchPlan plan = harness::planLaunch(arguments);
  if (!arguments.options.report.empty()) checkOutputPath(arguments.options.report, "report", plan.input);
  if (!arguments.options.agentFolder.empty()) prepareFolder(arguments.options.agentFolder);
  diagnosis::Report report = harness::superviseKeepingFiles(plan, arguments.options);
  report.backend = arguments.backend;
  if (report.badInput) return kExitBadInput;
  report.exitStatus.reset();
  print(toText(report, layoutFor(stdout)));
  flushOutput();
  if (!arguments.options.report.empty()) writeOutput(arguments.options.report, "report", toJson(report));
  if (!report.unreachedDispatch.empty()) throw Error(report.unreachedDispatch);
  return report.verdict == protocol::Verdict::Ok ? kExitFine : kExitFinding;
}

}  // namespace hsareplay::cli
