#include "cli/job_input.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "harness/launch/launch_plan.h"
#include "os/error.h"

namespace hsareplay::cli {

int replay(const ReplayArguments& arguments) {
  const trace::JobTraces job = openJob(arguments.trace, arguments.choice);
  const harness::LaunchPlan plan = harness::planLaunch(arguments, job);
  if (!arguments.options.report.empty()) checkOutputPath(arguments.options.report, "report", job);
  if (!arguments.options.agentFolder.empty()) prepareFolder(arguments.options.agentFolder);
  diagnosis::Report report = harness::superviseKeepingFiles(plan, arguments.options);
  report.backend = arguments.backend;
  if (report.badInput) return kExitBadInput;
  report.exitStatus.reset();
  print(toText(report, layoutFor(stdout)));
  flushOutput();
  if (!arguments.options.report.empty()) writeOutput(arguments.options.report, "report", toJson(report));
  if (!report.unreachedDispatch.empty()) throw Error(report.unreachedDispatch);
  if (report.verdict != protocol::Verdict::Ok) return kExitFinding;
  return job.unreadable().empty() ? kExitFine : kExitBadInput;
}

}  // namespace hsareplay::cli
