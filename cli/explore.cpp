#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "cli/command_line.h"
#include "cli/console.h"
#include "cli/launch.h"
#include "replay/explore/schedule_file.h"
#include "replay/explore/search.h"
#include "trace/error.h"
#include "trace/quantities.h"

namespace hsareplay::cli {
namespace {

// Shards may be numbered from 0 or from 1: the last of the one is the first of the other.
void setShard(replay::SearchOptions& options, const std::string& text) {
  const std::size_t slash = text.find('/');
  try {
    if (slash == std::string::npos) throw Error("write I/N, as in 2/8");
    options.shards = trace::parseCount(text.substr(slash + 1));
    options.shard = trace::parseCount(text.substr(0, slash));
    if (options.shards == 0 || options.shard > options.shards)
      throw Error("I must not be more than N, nor N 0");
    options.shard %= options.shards;
  } catch (const Error& error) {
    throw Error(fmt::format("--shard {}: {}", text, error.what()));
  }
}

replay::SearchOptions searchOptionsOf(const ExploreArguments& arguments) {
  replay::SearchOptions options;
  options.firstSeed = arguments.options.seed.value_or(0);
  options.schedules = arguments.schedules;
  options.jobs = arguments.jobs != 0 ? arguments.jobs : std::max(std::thread::hardware_concurrency(), 1U);
  if (arguments.strategy != "mix") options.strategy = replay::parseStrategy(arguments.strategy);
  if (!arguments.shard.empty()) setShard(options, arguments.shard);
  if (::isatty(STDERR_FILENO) != 0)
    options.onProgress = [](std::uint64_t done, std::uint64_t all) {
      fmt::print(stderr, "\r{} of {} schedules\033[K\r", done, all);
    };
  return options;
}

}  // namespace

int explore(const ExploreArguments& arguments) {
  if (arguments.command.empty() == arguments.trace.empty())
    throw Error("explore takes a trace, or a command after --, as in: hsareplay explore -- ./app");
  if (!arguments.options.schedule.empty())
    throw Error("--schedule: explore makes its own; give it to run or replay");
  const auto& [device, gpus, abi] = arguments.machine;
  if (arguments.command.empty() && (!device.empty() || gpus || !abi.empty()))
    throw Error("a trace gives the machine, so --device, --gpus and --abi go with a command only");
  if (!arguments.command.empty() && arguments.recordedTool)
    throw Error("--recorded-tool goes with a trace only");
  RunArguments ofCommand{arguments.machine, arguments.options, arguments.command};
  ReplayArguments ofTrace{
      .trace = arguments.trace, .recordedTool = arguments.recordedTool, .options = arguments.options};
  ofCommand.options.seed = 0;
  const Launch launch = arguments.command.empty() ? launchOf(ofTrace) : launchOf(ofCommand);
  replay::Supervised supervised = launch.supervised;
  supervised.timeLimit = timeOption("--time-limit", arguments.timeLimit);
  const replay::SearchOptions options = searchOptionsOf(arguments);
  prepareFolder(arguments.directory);

  replay::SearchResult result = search(std::move(supervised), options);
  replay::Report& report = result.report;
  if (options.onProgress) fmt::print(stderr, "\033[K");
  if (result.failing) fmt::print(stderr, "{}", result.output);
  // The mock or the engine has said what is wrong with a tool or with the trace.
  if (report.exitStatus == kExitBadInput && result.output.find("hsareplay: ") != std::string::npos)
    return kExitBadInput;
  if (!report.missedAim.empty()) throw Error(report.missedAim);
  if (arguments.command.empty()) report.exitStatus.reset();

  if (!result.failing) {
    print(fmt::format("ok: nothing found in {}\n{}",
                      counted(report.schedules.value_or(0), "schedule", "schedules"), detailsOf(report)));
  } else {
    report.schedule = std::filesystem::path(arguments.directory) /
                      fmt::format("{}-{}.schedule", replay::nameOf(report.verdict), result.failing->seed);
    writeOutput(report.schedule, "schedule", replay::scheduleText(*result.failing));
    for (RunOptions* repeat : {&ofCommand.options, &ofTrace.options}) {
      repeat->seed.reset();
      repeat->schedule = report.schedule;
    }
    report.repeat = arguments.command.empty() ? commandLineOf(ofTrace) : commandLineOf(ofCommand);
    print(fmt::format("{}\nfound in {}; to repeat it:\n  {}\n", toText(report),
                      counted(report.schedules.value_or(0), "schedule", "schedules"), report.repeat));
  }
  flushOutput();
  if (!arguments.options.report.empty()) writeOutput(arguments.options.report, "report", toJson(report));
  return result.failing ? kExitFinding : kExitFine;
}

}  // namespace hsareplay::cli
