#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "cli/job_input.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "harness/explore/schedule_file.h"
#include "harness/explore/search.h"
#include "harness/launch/launch_plan.h"
#include "harness/launch/sharding.h"
#include "os/error.h"
#include "os/text/printable.h"
#include "os/text/user_text.h"
#include "rocm/api/value_text.h"

namespace hsareplay::cli {
namespace {

harness::SearchOptions searchOptionsOf(const ExploreArguments& arguments) {
  harness::SearchOptions options;
  options.firstSeed = arguments.options.seed.value_or(0);
  options.schedules = arguments.schedules;
  options.jobs = jobsOf(arguments.sharding);
  if (arguments.strategy != "mix") options.strategy = harness::parseStrategy(arguments.strategy);
  options.shard = shardOf(arguments.sharding).index;
  options.shards = shardOf(arguments.sharding).count;
  if (::isatty(STDERR_FILENO) != 0)
    options.onProgress = [](std::uint64_t done, std::uint64_t all) {
      fmt::print(stderr, "\r{} of {} schedules\033[K\r", done, all);
    };
  return options;
}

// Each shard stops at its own first failure, so the lowest seed among those is the one that a single search
// finds.
int mergeShards(const std::vector<harness::ShardResult>& shards, const ExploreArguments& arguments) {
  const harness::ShardResult* failing = nullptr;
  Json merged{{"verdict", "ok"},
              {"backend", "mock"},
              {"schedule", nullptr},
              {"waits", Json::array()},
              {"notes", Json::array()}};
  std::uint64_t schedules = 0;
  std::vector<std::size_t> lost;
  bool isDeterministic = true;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const Json& report = shards[i].report;
    if (shards[i].status == kExitBadInput)
      throw Error(fmt::format("shard {}: {}", i, trimmed(shards[i].err)));
    if (!report.is_object()) {
      lost.push_back(i);
      continue;
    }
    schedules += report["schedules"].get<std::uint64_t>();
    isDeterministic = isDeterministic && report["deterministic"] == true;
    if (report["verdict"] != "ok" && (failing == nullptr || report["seed"] < failing->report["seed"]))
      failing = &shards[i];
    if (report["notes"].size() > merged["notes"].size()) merged["notes"] = report["notes"];
  }
  if (failing != nullptr) merged = failing->report;
  for (const harness::ShardResult& shard : shards) {
    if (&shard != failing && shard.report.is_object() && shard.report["schedule"].is_string())
      std::filesystem::remove(shard.report["schedule"].get<std::string>());
  }
  if (failing == nullptr && !lost.empty()) merged["verdict"] = "failed";
  merged.update({{"schedules", schedules}, {"deterministic", isDeterministic}, {"lost_shards", lost}});

  if (failing != nullptr) fmt::print(stderr, "{}", failing->err);
  print(failing != nullptr ? failing->out
                           : fmt::format("{}: nothing found in {}\n", merged["verdict"].get<std::string>(),
                                         counted(schedules, "schedule", "schedules")));
  const std::size_t notesShown = failing != nullptr ? merged["notes"].size() : 0;
  for (const std::size_t shard : lost) merged["notes"].push_back(lossText(shards, shard));
  for (std::size_t i = notesShown; i < merged["notes"].size(); ++i)
    print(fmt::format("note: {}\n", printable(merged["notes"][i].get<std::string>())));
  if (!arguments.options.report.empty())
    writeOutput(arguments.options.report, "report", serialize(merged, 2) + '\n');
  return merged["verdict"] == "ok" ? kExitFine : kExitFinding;
}

}  // namespace

int explore(const ExploreArguments& arguments) {
  if (arguments.command.empty() == arguments.trace.empty())
    throw Error("explore takes a trace, or a command after --, as in: hsareplay explore -- ./app");
  if (!arguments.options.schedule.empty())
    throw Error("--schedule: explore makes its own; give it to run or replay");
  const auto& [device, gpus, abi, choice] = arguments.machine;
  if (arguments.command.empty() && (!device.empty() || gpus))
    throw Error("a trace gives the machine, so --device and --gpus go with a command only");
  if (!arguments.command.empty() && arguments.recordedTool)
    throw Error("--recorded-tool goes with a trace only");
  if (arguments.command.empty() && !arguments.from.empty())
    throw Error("--from goes with a command only, as in: hsareplay explore --from traces -- ./app");
  RunArguments ofCommand{.machine = arguments.machine,
                         .options = arguments.options,
                         .command = arguments.command,
                         .from = arguments.from};
  ReplayArguments ofTrace{.trace = arguments.trace,
                          .choice = choice,
                          .abi = abi,
                          .recordedTool = arguments.recordedTool,
                          .options = arguments.options};
  ofCommand.options.seed = 0;
  std::optional<trace::JobTraces> job;
  if (arguments.command.empty()) job = openJob(arguments.trace, choice);
  const harness::LaunchPlan plan = job ? harness::planLaunch(ofTrace, *job) : harness::planLaunch(ofCommand);
  if (job && !arguments.options.report.empty()) checkOutputPath(arguments.options.report, "report", *job);
  if (!arguments.options.report.empty()) checkOutputPath(arguments.options.report, "report", plan);
  std::ranges::for_each(plan.notes, tell);
  harness::Supervised supervised = plan.supervised;
  supervised.timeLimit = harness::timeOption("--time-limit", arguments.timeLimit);
  const harness::SearchOptions options = searchOptionsOf(arguments);
  prepareFolder(arguments.directory);
  if (arguments.sharding.slurm)
    return mergeShards(runOnSlurm(arguments.sharding, arguments.schedules, arguments.directory, tell),
                       arguments);

  harness::SearchResult result = search(std::move(supervised), options);
  diagnosis::Report& report = result.report;
  if (options.onProgress) fmt::print(stderr, "\033[K");
  if (result.failing || report.badInput) fmt::print(stderr, "{}", result.output);
  if (report.badInput) return kExitBadInput;
  if (!report.unreachedDispatch.empty()) throw Error(report.unreachedDispatch);
  if (arguments.command.empty()) report.exitStatus.reset();

  if (!result.failing) {
    print(fmt::format("ok: nothing found in {}\n{}",
                      counted(report.schedules.value_or(0), "schedule", "schedules"), detailsOf(report)));
  } else {
    report.schedule = std::filesystem::path(arguments.directory) /
                      fmt::format("{}-{}.schedule", diagnosis::nameOf(report.verdict), result.failing->seed);
    writeOutput(report.schedule, "schedule", harness::scheduleText(*result.failing));
    for (RunOptions* repeat : {&ofCommand.options, &ofTrace.options}) {
      repeat->seed.reset();
      repeat->schedule = report.schedule;
    }
    if (report.timedOut) ofCommand.timeLimit = arguments.timeLimit;
    report.repeat = arguments.command.empty() ? commandLineOf(ofTrace) : commandLineOf(ofCommand);
    print(fmt::format("{}\nfound in {}; to repeat it:\n  {}\n", toText(report, layoutFor(stdout)),
                      counted(report.schedules.value_or(0), "schedule", "schedules"), report.repeat));
  }
  flushOutput();
  if (!arguments.options.report.empty()) writeOutput(arguments.options.report, "report", toJson(report));
  return result.failing ? kExitFinding : kExitFine;
}

}  // namespace hsareplay::cli
