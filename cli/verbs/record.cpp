#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "capture/recorder/recorder.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "diagnosis/recorded/job_of_traces.h"
#include "diagnosis/recorded/trace_diagnosis.h"
#include "harness/launch/installation.h"
#include "harness/launch/launch_plan.h"
#include "os/text/bad_input.h"
#include "os/text/user_text.h"
#include "rocm/tools/tool_list.h"
#include "trace/format/contents.h"
#include "trace/format/switches.h"
#include "trace/format/trace_reader.h"

// NOLINTNEXTLINE(readability-identifier-naming): the preloaded scheduler's, and null without a seed.
extern "C" [[gnu::weak, gnu::visibility("default")]] void hsareplay_give_up_control();

namespace hsareplay::cli {
namespace {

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

void warnOfLimitsToPlayback(const RecordArguments& arguments) {
  if (!arguments.keepLast.empty())
    tell("once --keep-last has dropped a trace's first events, run --from cannot play that trace back");
}

// Each stuck process is diagnosed while it is still there. A job then gets one report, from all its traces,
// unless those lack the stacks that only the live processes could give.
class HangPrinter {
 public:
  explicit HangPrinter(bool hasStacks) : hasStacks_(hasStacks) {}

  void add(const std::string& path, pid_t process) {
    const trace::TraceSource source = trace::TraceSource::open(path);
    std::optional<diagnosis::LiveProcess> live;
    if (!hasStacks_) live.emplace(process);
    stuck_.emplace_back(process, diagnosis::diagnoseTrace(source, live ? &*live : nullptr));
    hasRanks_ = hasRanks_ || trace::TraceReader(source).header().rank >= 0;
  }

  void print(const std::vector<std::string>& traces) const {
    if ((hasRanks_ || stuck_.size() > 1) && hasStacks_ && traces.size() > 1 && printJob(traces)) return;
    for (const auto& [process, report] : stuck_)
      printReport("process " + std::to_string(process) + " makes no progress, and is ended", report);
  }

 private:
  static void printReport(const std::string& headline, const diagnosis::Report& report) {
    tell("hang: " + headline);
    static_cast<void>(std::fputs(detailsOf(report, layoutFor(stderr)).c_str(), stderr));
  }

  // Other hosts may have recorded the ranks that are not here, so none counts as missing.
  static bool printJob(const std::vector<std::string>& traces) {
    std::vector<diagnosis::JobProcess> processes;
    try {
      for (const std::string& path : traces)
        processes.push_back(diagnosis::summarizeTrace(trace::TraceSource::open(path), path));
    } catch (const Error& error) {
      tell(error.what());
      return false;
    }
    std::ranges::stable_sort(processes, {},
                             [](const auto& process) { return process.rank.number.value_or(~0U); });
    printReport("the job makes no progress, and is ended", diagnosis::diagnoseJob(processes, {}, false));
    return true;
  }

  const bool hasStacks_;
  bool hasRanks_ = false;
  std::vector<std::pair<pid_t, diagnosis::Report>> stuck_;
};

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
  const fb::Contents kinds = trace::parseContents(contents);
  if (trace::has(kinds, fb::Contents::Data | fb::Contents::Results) &&
      std::getenv(trace::kLargeBarVariable) == nullptr)
    variables[trace::kLargeBarVariable] = "0";
  if (trace::has(kinds, fb::Contents::Results)) warnOfLimitsToPlayback(arguments);
  HangPrinter hangs(takesStacks);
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
       .onHang = std::bind_front(&HangPrinter::add, &hangs)});
  hangs.print(result.traces);
  for (const std::string& path : result.traces) tell("recorded " + path);
  if (result.traces.empty()) tell("nothing was captured: " + result.whyNothing);
  return result.timedOut ? kExitHang : result.exitStatus;
}

}  // namespace hsareplay::cli
