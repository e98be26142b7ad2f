#include "cli/agent_output.h"
#include "cli/console.h"
#include "cli/real_launch.h"
#include "os/error.h"

namespace hsareplay::cli {

int replay(const ReplayArguments& arguments) {
  const bool isReal = arguments.backend != "mock";
  if (isReal) RealLaunch::check(arguments.options);
  if (isReal && !arguments.abi.empty())
    throw Error("--abi is for the mock, and does not go with --backend rocr");
  Launch launch = launchOf(arguments);
  std::optional<RealLaunch> real;
  if (isReal) real.emplace(launch.supervised);
  diagnosis::Report report = superviseKeepingFiles(launch, arguments.options);
  report.backend = arguments.backend;
  // The engine has said what is wrong with the trace or with a tool.
  if (!report.complete && report.exitStatus == kExitBadInput) return kExitBadInput;
  report.exitStatus.reset();
  print(toText(report));
  flushOutput();
  if (!arguments.options.report.empty()) writeOutput(arguments.options.report, "report", toJson(report));
  if (!report.unreachedDispatch.empty()) throw Error(report.unreachedDispatch);
  return report.verdict == protocol::Verdict::Ok ? kExitFine : kExitFinding;
}

}  // namespace hsareplay::cli
