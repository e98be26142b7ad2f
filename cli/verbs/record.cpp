#include <fmt/format.h>
#include <fmt/ranges.h>

#include "capture/recorder/recorder.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "diagnosis/recorded/trace_diagnosis.h"
#include "harness/launch/installation.h"
#include "harness/launch/launch_plan.h"
#include "os/text/bad_input.h"
#include "rocm/tools/tool_list.h"
#include "trace/format/contents.h"

namespace hsareplay::cli {
namespace {

constexpr const char* kLargeBar = "ROC_ENABLE_LARGE_BAR";

std::string contentsOf(const RecordArguments& arguments) {
  return readingAt("--with", [&] {
    return trace::contentsText(trace::parseContents(fmt::format(
        "{}{}", fmt::join(arguments.contents, ","), arguments.kernelTimes ? ",kernel-times" : "")));
  });
}

void printDiagnosis(const std::string& path, pid_t process) {
  const diagnosis::LiveProcess live(process);
  const diagnosis::Report report = diagnosis::diagnoseTrace(trace::TraceSource::open(path), &live);
  tell("hang: process " + std::to_string(process) + " makes no progress, and is ended");
  static_cast<void>(std::fputs(detailsOf(report).c_str(), stderr));
}

}  // namespace

int record(const RecordArguments& arguments) {
  // AddressSanitizer wants to be the first library, but the one that we preload replaces nothing of its.
  Variables variables{
      {"LD_PRELOAD", harness::prependedTo("LD_PRELOAD", harness::listablePath(harness::libraryPath(
                                                            "libhsareplay-capture-above.so")))},
      {"ASAN_OPTIONS", harness::prependedTo("ASAN_OPTIONS", "verify_asan_link_order=0")}};
  const std::string contents = contentsOf(arguments);
  // With it, HIP makes small copies to the GPU by plain stores, which no tap sees.
  if (trace::has(trace::parseContents(contents), fb::Contents::Data) && std::getenv(kLargeBar) == nullptr)
    variables[kLargeBar] = "0";
  const capture::RecordResult result = capture::record(
      {.command = arguments.command,
       .directory = arguments.directory,
       .tools = harness::betweenCaptureTaps(listedTools()),
       .variables = variables,
       .copyPackets = arguments.packets == "copy",
       .keepLast = arguments.keepLast,
       .contents = contents,
       .warn = tell,
       .hangTimeout = std::chrono::nanoseconds(harness::timeOption("--hang-timeout", arguments.hangTimeout)),
       .onHang = printDiagnosis});
  for (const std::string& path : result.traces) tell("recorded " + path);
  if (result.traces.empty()) tell("nothing was captured: " + result.whyNothing);
  return result.timedOut ? kExitHang : result.exitStatus;
}

}  // namespace hsareplay::cli
