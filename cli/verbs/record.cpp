#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "capture/recorder/recorder.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "diagnosis/recorded/trace_diagnosis.h"
#include "harness/launch/installation.h"
#include "harness/launch/launch_plan.h"
#include "os/text/bad_input.h"
#include "os/text/user_text.h"
#include "rocm/tools/tool_list.h"
#include "trace/format/contents.h"

// NOLINTNEXTLINE(readability-identifier-naming): the preloaded scheduler's, and null without a seed.
extern "C" [[gnu::weak, gnu::visibility("default")]] void hsareplay_give_up_control();

namespace hsareplay::cli {
namespace {

constexpr const char* kLargeBar = "ROC_ENABLE_LARGE_BAR";

std::string contentsOf(const RecordArguments& arguments) {
  return readingAt("--with", [&] {
    return trace::contentsText(trace::parseContents(fmt::format(
        "{}{}", fmt::join(arguments.contents, ","), arguments.kernelTimes ? ",kernel-times" : "")));
  });
}

bool leavesOut(const RecordArguments& arguments, std::string_view kind) {
  bool isNamed = false;
  for (const std::string& list : arguments.without) {
    for (const auto word : std::views::split(list, ',')) {
      const std::string_view name = trimmed({word.begin(), word.end()});
      if (name != "spans" && name != "stacks")
        throw Error(fmt::format("--without: '{}' is neither spans nor stacks", name));
      isNamed = isNamed || name == kind;
    }
  }
  return isNamed;
}

void printDiagnosis(bool hasStacks, const std::string& path, pid_t process) {
  std::optional<diagnosis::LiveProcess> live;
  if (!hasStacks) live.emplace(process);
  const diagnosis::Report report =
      diagnosis::diagnoseTrace(trace::TraceSource::open(path), live ? &*live : nullptr);
  tell("hang: process " + std::to_string(process) + " makes no progress, and is ended");
  static_cast<void>(std::fputs(detailsOf(report, layoutFor(stderr)).c_str(), stderr));
}

}  // namespace

int record(const RecordArguments& arguments) {
  if (hsareplay_give_up_control != nullptr) hsareplay_give_up_control();
  std::string preload = harness::listablePath(harness::libraryPath("libhsareplay-capture-above.so"));
  if (!leavesOut(arguments, "spans"))
    preload = harness::listablePath(harness::libraryPath(harness::kSpanLibrary)) + ':' + preload;
  const bool takesStacks = !leavesOut(arguments, "stacks");
  // AddressSanitizer wants to be the first library, but those that we preload replace nothing of its.
  Variables variables{{"LD_PRELOAD", harness::prependedTo("LD_PRELOAD", preload)},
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
       .takesStacks = takesStacks,
       .keepLast = arguments.keepLast,
       .contents = contents,
       .warn = tell,
       .hangTimeout = std::chrono::nanoseconds(harness::timeOption("--hang-timeout", arguments.hangTimeout)),
       .onHang = std::bind_front(printDiagnosis, takesStacks)});
  for (const std::string& path : result.traces) tell("recorded " + path);
  if (result.traces.empty()) tell("nothing was captured: " + result.whyNothing);
  return result.timedOut ? kExitHang : result.exitStatus;
}

}  // namespace hsareplay::cli
