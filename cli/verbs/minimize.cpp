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
  std::size_t processes = 0;

  void add(const std::string& path) {
    const trace::TraceSource source = trace::TraceSource::open(path);
    trace::Summarizer summarizer(source);
    while (const std::optional<trace::NestedEvent> nested = summarizer.next()) {
      machine += static_cast<std::uint64_t>(trace::factOf<fb::Entity>(nested->event) != nullptr);
    }
    const trace::Summary summary = std::move(summarizer).finish();
    hasTool = hasTool || summary.hasLowerTap;
    events += summary.events;
    calls += summary.calls;
    packets += summary.packets;
    ++processes;
  }

  std::string text() const {
    return fmt::format("{} and {}, in {} ({} for the machine)", counted(calls, "call", "calls"),
                       counted(packets, "packet", "packets"), counted(events, "event", "events"), machine);
  }
  Json json() const {
    return {{"calls", calls},
            {"packets", packets},
            {"events", events},
            {"machine_events", machine},
            {"processes", processes}};
  }
};

TraceSize sizeOf(const trace::JobTraces& job) {
  TraceSize size;
  for (const trace::ProcessTrace& process : job.processes()) size.add(process.path);
  return size;
}

// A job's traces must not lie among others, so they get a folder of their own in the current one.
std::filesystem::path resultFolderFor(const std::string& output, const trace::JobTraces& job) {
  return output == "." ? std::filesystem::canonical(job.path()).filename().concat(".min")
                       : std::filesystem::path(output);
}

std::filesystem::path resultPathFor(const std::string& output, const std::string& input) {
  if (output.ends_with(trace::kTraceSuffix)) return output;
  return (output / std::filesystem::path(input).stem().concat(".min").concat(trace::kTraceSuffix))
      .lexically_normal();
}

void checkResultPaths(const ReplayArguments& result, const MinimizeArguments& arguments,
                      const trace::JobTraces& input) {
  std::error_code error;
  if (input.processes().size() > 1) {
    prepareJobFolder(result.trace, input);
  } else {
    prepareFolder(std::filesystem::absolute(result.trace).parent_path());
    checkOutputPath(result.trace, "result", input);
  }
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

harness::MinimizeOptions minimizeOptionsOf(const ReplayArguments& failing, const trace::JobTraces& job) {
  harness::MinimizeOptions options;
  options.failing = harness::planLaunch(failing, job).supervised;
  const RunOptions& given = failing.options;
  options.mayChangeSchedule = given.seed || !given.schedule.empty();
  if (!failing.recordedTool && !harness::attachesTools(given) && given.faults.empty() &&
      given.scenario.empty())
    return options;
  ReplayArguments plain;
  plain.options.hangTimeout = given.hangTimeout;
  plain.options.noChecks = given.noChecks;
  options.plain = harness::planLaunch(plain, job).supervised;
  return options;
}

}  // namespace

int minimize(const MinimizeArguments& arguments) {
  const trace::JobTraces job = openJob(arguments.replay.trace, arguments.replay.choice);
  const bool isJob = job.processes().size() > 1;
  const TraceSize before = sizeOf(job);
  ReplayArguments failing = arguments.replay;
  failing.recordedTool = failing.recordedTool || (before.hasTool && !harness::attachesTools(failing.options));

  ReplayArguments result = failing;
  result.choice = {};
  result.trace = isJob ? resultFolderFor(arguments.output, job)
                       : resultPathFor(arguments.output, job.processes().front().path);
  result.options.seed.reset();
  result.options.schedule = isJob ? std::filesystem::path(result.trace) / "job.schedule"
                                  : std::filesystem::path(result.trace).replace_extension(".schedule");
  checkResultPaths(result, arguments, job);

  const bool showsProgress = ::isatty(STDERR_FILENO) != 0;
  harness::MinimizeOptions options = minimizeOptionsOf(failing, job);
  options.keep = [&](std::size_t process, Bytes bytes, const protocol::Schedule& schedule) {
    std::filesystem::path path = result.trace;
    if (isJob) path /= job.processes().at(process).fileStem().append(trace::kTraceSuffix);
    replaceFile(path, bytes);
    replaceFile(result.options.schedule, bytesOf(harness::scheduleText(schedule)));
    if (showsProgress) fmt::print(stderr, "\r\033[K{}\r", sizeOf(trace::JobTraces(result.trace)).text());
  };
  harness::Minimized minimized = harness::minimize(options);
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

  const trace::JobTraces left(result.trace);
  const TraceSize after = sizeOf(left);
  // The replays have read the traces from memory.
  for (std::size_t i = 0; i < std::min(report.processes.size(), left.processes().size()); ++i) {
    if (report.process && report.process->trace == report.processes[i].trace)
      report.process->trace = left.processes()[i].path;
    report.processes[i].trace = left.processes()[i].path;
  }
  report.exitStatus.reset();
  report.schedule = result.options.schedule;
  report.repeat = commandLineOf(result);
  print(fmt::format("{}\nbefore: {}\nafter:  {}\n", toText(report, layoutFor(stdout)), before.text(),
                    after.text()));
  if (isJob) {
    std::vector<const trace::ProcessTrace*> kept;
    for (const trace::ProcessTrace& process : left.processes()) kept.push_back(&process);
    print(fmt::format("processes: {} of {} left, {}\n", kept.size(), before.processes, processesText(kept)));
  }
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
