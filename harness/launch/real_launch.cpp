#include "harness/launch/real_launch.h"

#include <fmt/core.h>

#include <utility>

#include "capture/handshake.h"
#include "diagnosis/recorded/trace_diagnosis.h"
#include "harness/launch/installation.h"
#include "os/error.h"
#include "rocm/tools/tool_list.h"

namespace hsareplay::harness {

void RealLaunch::check(const RunOptions& options) {
  const std::pair<const char*, bool> given[] = {{"--fault", !options.faults.empty()},
                                                {"--scenario", !options.scenario.empty()},
                                                {"--counter-values", !options.counterValues.empty()},
                                                {"--seed", options.seed.has_value()},
                                                {"--schedule", !options.schedule.empty()}};
  for (const auto& [option, isGiven] : given) {
    if (isGiven) throw Error(fmt::format("{} is for the mock, and does not go with --backend rocr", option));
  }
}

RealLaunch::RealLaunch(Supervised& supervised) {
  Variables& variables = supervised.variables;
  std::vector<std::string> tools = listedTools();
  const std::vector<std::string>& added = supervised.launch.tools;
  // If somebody else is recording this replay, their upper tap stays last.
  const bool isRecorded =
      std::getenv(capture::kRecorderVariable) != nullptr || std::getenv(capture::kFolderVariable) != nullptr;
  tools.insert(isRecorded && !tools.empty() ? tools.end() - 1 : tools.begin(), added.begin(), added.end());
  variables[kToolListVariable] = toolListText(isRecorded ? tools : betweenCaptureTaps(tools));
  if (isRecorded) return;
  variables[capture::kFolderVariable] = folder_.path();
  variables[capture::kKeepLastVariable] = "16M";
  supervised.diagnose = [this](diagnosis::Report& report, pid_t process) { diagnose(report, process); };
}

void RealLaunch::diagnose(diagnosis::Report& report, pid_t process) const {
  try {
    for (const std::string& path : trace::findTraces(folder_.path())) {
      const trace::TraceSource source = trace::TraceSource::open(path);
      if (trace::TraceReader(source).header().pid != static_cast<std::uint32_t>(process)) continue;
      const diagnosis::LiveProcess live(process);
      diagnosis::Report found = diagnosis::diagnoseTrace(source, &live);
      if (found.verdict != protocol::Verdict::Hang) return;
      report.message = std::move(found.message);
      report.cause = found.cause;
      report.waits = std::move(found.waits);
      report.backtraces = std::move(found.backtraces);
      report.notes.emplace_back(
          "threads and events are numbered as they came in this replay, not as in the trace");
    }
  } catch (const Error& error) {
    report.notes.push_back(std::string("the replay's own recording is of no use: ") + error.what());
  }
}

}  // namespace hsareplay::harness
