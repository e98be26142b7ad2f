#include "harness/launch/real_launch.h"

#include <memory>

#include "capture/handshake.h"
#include "diagnosis/recorded/trace_diagnosis.h"
#include "harness/launch/installation.h"
#include "os/temporary_folder.h"
#include "rocm/tools/tool_list.h"

namespace hsareplay::harness {
namespace {

void diagnoseRecording(const std::string& folder, diagnosis::Report& report, pid_t process) {
  try {
    for (const std::string& path : trace::findTraces(folder)) {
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

}  // namespace

void prepareForRocr(Supervised& supervised) {
  Variables& variables = supervised.variables;
  std::vector<std::string> tools = listedTools();
  const std::vector<std::string>& added = supervised.launch.tools;
  // If somebody else is recording this replay, their upper tap stays last.
  const bool isRecorded =
      std::getenv(capture::kRecorderVariable) != nullptr || std::getenv(capture::kFolderVariable) != nullptr;
  tools.insert(isRecorded && !tools.empty() ? tools.end() - 1 : tools.begin(), added.begin(), added.end());
  variables[kToolListVariable] = toolListText(isRecorded ? tools : betweenCaptureTaps(tools));
  if (isRecorded) return;
  const auto folder = std::make_shared<TemporaryFolder>();
  variables[capture::kFolderVariable] = folder->path();
  variables[capture::kKeepLastVariable] = "16M";
  supervised.diagnose = [folder](diagnosis::Report& report, pid_t process) {
    diagnoseRecording(folder->path(), report, process);
  };
}

}  // namespace hsareplay::harness
