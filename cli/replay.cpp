#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "cli/console.h"
#include "cli/installation.h"
#include "cli/verbs.h"
#include "mock_hsa/launch.h"
#include "replay/engine.h"
#include "trace/error.h"

namespace hsareplay::cli {
namespace {

// Before the run, so that a bad path does not waste it.
void checkReportPath(const std::string& path, const std::string& tracePath) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (fs::equivalent(path, tracePath, ignored))
    throw Error("the report would overwrite the trace " + tracePath);
  if (fs::is_directory(path, ignored)) throw systemError("cannot write the report " + path, EISDIR);
  const fs::path target = fs::exists(path, ignored) ? fs::path(path) : fs::absolute(path).parent_path();
  if (::access(target.c_str(), W_OK) != 0) throw systemError("cannot write the report " + path);
}

void writeReport(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text << std::flush)) throw systemError("cannot write the report " + path);
}

}  // namespace

int replay(const ReplayArguments& arguments) {
  continueUnderScheduler(arguments.commandLine, arguments.seed);
  trace::TraceSource source = trace::TraceSource::open(trace::findOneTrace(arguments.trace));
  if (!arguments.report.empty()) checkReportPath(arguments.report, source.name());

  // Nothing but the trace, the seed and the options decides a replay.
  ::unsetenv("HSA_TOOLS_LIB");
  ::unsetenv(mock::kAbiVariable);
  ::setenv(mock::kToolsVariable, toolList(arguments.tools).c_str(), 1);
  replay::Report report =
      replay::replay(std::move(source), replay::loadMock(libraryPath("libhsa-runtime64.so.1")));
  report.seed = arguments.seed;
  print(toText(report));
  flushOutput();
  if (!arguments.report.empty()) writeReport(arguments.report, toJson(report));
  return report.verdict == replay::Verdict::Ok ? kExitFine : kExitFinding;
}

}  // namespace hsareplay::cli
