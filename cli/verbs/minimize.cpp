#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/job_input.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "harness/explore/schedule_file.h"
#include "harness/launch/launch_plan.h"
#include "harness/minimize/minimizer.h"
#include "os/temporary_folder.h"
#include "trace/state/summary.h"

namespace hsareplay::cli {
namespace {

struct TraceSize {
  std::uint64_t events = 0;
  std::uint64_t machine = 0;  // Events that describe it.
  std::uint64_t calls = 0;
  std::uint64_t packets = 0;
  bool hasTool = false;

  explicit TraceSize(const trace::TraceSource& source) {
    trace::Summarizer summarizer(source);
    while (const std::optional<trace::NestedEvent> nested = summarizer.next()) {
      machine += static_cast<std::uint64_t>(trace::factOf<fb::Entity>(nested->event) != nullptr);
    }
    const trace::Summary summary = std::move(summarizer).finish();
    hasTool = summary.hasLowerTap;
    events = summary.events;
    calls = summary.calls;
    packets = summary.packets;
  }

  std::string text() const {
    return fmt::format("{} and {}, in {} ({} for the machine)", counted(calls, "call", "calls"),
                       counted(packets, "packet", "packets"), counted(events, "event", "events"), machine);
  }
  Json json() const {
    return {{"calls", calls}, {"packets", packets}, {"events", events}, {"machine_events", machine}};
  }
};

std::filesystem::path resultPathFor(const std::string& output, const std::string& input) {
  if (output.ends_with(trace::kTraceSuffix)) return output;
  return (output / std::filesystem::path(input).stem().concat(".min").concat(trace::kTraceSuffix))
      .lexically_normal();
}

void checkResultPaths(const ReplayArguments& result, const MinimizeArguments& arguments,
                      const std::string& input) {
  prepareFolder(std::filesystem::absolute(result.trace).parent_path());
  std::error_code error;
  checkOutputPath(result.trace, "result", input);
  checkOutputPath(result.options.schedule, "schedule", input);
  const RunOptions& given = arguments.replay.options;
  if (std::filesystem::equivalent(result.options.schedule, given.schedule, error))
    throw Error(
        fmt::format("the result's schedule would overwrite {}; choose another name with -o", given.schedule));
  if (!given.report.empty()) checkOutputPath(given.report, "report", input);
  for (const std::string& path : {result.trace, result.options.schedule}) {
    if (!given.report.empty() &&
        std::filesystem::weakly_canonical(std::filesystem::absolute(given.report), error) ==
            std::filesystem::weakly_canonical(std::filesystem::absolute(path), error))
      throw Error("the report would overwrite " + path);
  }
}

// Whole or not at all, and as private as the trace that it comes from.
void replaceFile(const std::string& path, Bytes bytes) {
  const TemporaryFolder partial(std::filesystem::absolute(path).parent_path());
  File::open(partial / "file", O_WRONLY | O_CREAT).writeAt(0, bytes);
  if (::rename((partial / "file").c_str(), path.c_str()) != 0) throw systemError("cannot write " + path);
}

harness::MinimizeOptions minimizeOptionsOf(const ReplayArguments& failing) {
  harness::MinimizeOptions options;
  options.failing = harness::planLaunch(failing).supervised;
  const RunOptions& given = failing.options;
  options.mayChangeSchedule = given.seed || !given.schedule.empty();
  if (!failing.recordedTool && !harness::attachesTools(given) && given.faults.empty() &&
      given.scenario.empty())
    return options;
  ReplayArguments plain;
  plain.trace = failing.trace;
  plain.options.hangTimeout = given.hangTimeout;
  plain.options.noChecks = given.noChecks;
  options.plain = harness::planLaunch(plain).supervised;
  return options;
}

}  // namespace

int minimize(const MinimizeArguments& arguments) {
  const trace::TraceSource source =
      trace::TraceSource::open(trace::JobTraces(arguments.replay.trace, arguments.replay.choice).one().path);
  const TraceSize before(source);
  ReplayArguments failing = arguments.replay;
  failing.recordedTool = failing.recordedTool || (before.hasTool && !harness::attachesTools(failing.options));

  ReplayArguments result = failing;
  result.trace = resultPathFor(arguments.output, source.name());
  result.options.seed.reset();
  result.options.schedule = std::filesystem::path(result.trace).replace_extension(".schedule");
  checkResultPaths(result, arguments, source.name());

  const bool showsProgress = ::isatty(STDERR_FILENO) != 0;
  harness::MinimizeOptions options = minimizeOptionsOf(failing);
  options.keep = [&](Bytes bytes, const protocol::Schedule& schedule) {
    replaceFile(result.trace, bytes);
    replaceFile(result.options.schedule, bytesOf(harness::scheduleText(schedule)));
    if (showsProgress)
      fmt::print(stderr, "\r\033[K{}\r", TraceSize(trace::TraceSource::open(result.trace)).text());
  };
  harness::Minimized minimized = harness::minimize(source, options);
  diagnosis::Report& report = minimized.report;
  if (showsProgress) fmt::print(stderr, "\033[K");
  if (report.badInput) {
    fmt::print(stderr, "{}", minimized.output);
    return kExitBadInput;
  }
  if (report.verdict == protocol::Verdict::Ok)
    throw Error(
        fmt::format("there is nothing to minimize, as this does not fail: {}; explore searches for a "
                    "schedule that does",
                    commandLineOf(failing)));

  const TraceSize after(trace::TraceSource::open(result.trace));
  report.exitStatus.reset();
  report.schedule = result.options.schedule;
  report.repeat = commandLineOf(result);
  print(fmt::format("{}\nbefore: {}\nafter:  {}\n", toText(report, layoutFor(stdout)), before.text(),
                    after.text()));
  if (minimized.decisions)
    print(fmt::format("schedule: {} of {} left\n", minimized.decisions->second,
                      counted(minimized.decisions->first, "decision", "decisions")));
  print(fmt::format("found in {}; to repeat it:\n  {}\n", counted(minimized.replays, "replay", "replays"),
                    report.repeat));
  flushOutput();
  if (failing.options.report.empty()) return kExitFine;
  Json json = Json::parse(toJson(report));
  json.update({{"trace", result.trace},
               {"before", before.json()},
               {"after", after.json()},
               {"replays", minimized.replays}});
  if (minimized.decisions) json["after"]["decisions"] = minimized.decisions->second;
  writeOutput(failing.options.report, "report", serialize(json, 2) + '\n');
  return kExitFine;
}

}  // namespace hsareplay::cli
