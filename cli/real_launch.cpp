#include "cli/real_launch.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "capture/handshake.h"
#include "cli/installation.h"
#include "diagnosis/recorded/trace_diagnosis.h"
#include "mock_hsa/process/launch.h"
#include "os/error.h"
#include "os/text/user_text.h"

namespace hsareplay::cli {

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

RealLaunch::RealLaunch(harness::Supervised& supervised) {
  std::map<std::string, std::string>& variables = supervised.variables;
  const char* inherited = std::getenv("HSA_TOOLS_LIB");
  std::string tools = inherited != nullptr ? inherited : "";
  std::string added;
  for (const auto& [number, tool] : linesOf(variables[mock::kToolsVariable]))
    added += ' ' + listablePath(tool);
  // Somebody else is recording it, and that capture stays outermost.
  if (std::getenv(capture::kRecorderVariable) != nullptr ||
      std::getenv(capture::kFolderVariable) != nullptr) {
    variables["HSA_TOOLS_LIB"] = tools.insert(std::min(tools.rfind(' '), tools.size()), added);
    return;
  }
  std::error_code ignored;
  folder_ = std::filesystem::temp_directory_path(ignored) / "hsareplay-XXXXXX";
  if (::mkdtemp(folder_.data()) == nullptr) throw systemError("cannot create " + folder_);
  variables["HSA_TOOLS_LIB"] =
      fmt::format("{}{}{}{} {}", listablePath(libraryPath("libhsareplay-capture-below.so")), added,
                  tools.empty() ? "" : " ", tools, listablePath(libraryPath("libhsareplay-capture.so")));
  variables[capture::kFolderVariable] = folder_;
  variables[capture::kKeepLastVariable] = "16M";
  supervised.diagnose = [this](diagnosis::Report& report, pid_t process) { diagnose(report, process); };
}

RealLaunch::~RealLaunch() {
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

void RealLaunch::diagnose(diagnosis::Report& report, pid_t process) const {
  try {
    for (const std::string& path : trace::findTraces(folder_)) {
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

}  // namespace hsareplay::cli
