#include "harness/launch/sharding.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <set>

#include "harness/launch/installation.h"
#include "harness/launch/slurm_jobs.h"
#include "os/error.h"
#include "os/temporary_folder.h"
#include "os/text/bad_input.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::harness {
namespace {

using namespace std::chrono_literals;

// The controller is asked ever more rarely, as its administrators wish.
constexpr auto kFirstAsk = 2s;
constexpr auto kRarestAsk = 30s;
// For files that a network file system shows late.
constexpr auto kGrace = 3s;

// The shards, as one job array or as several.
class ShardsOnSlurm {
 public:
  ShardsOnSlurm(const Sharding& sharding, unsigned shards, const std::string& folder)
      : sharding_(sharding), shards_(shards), folder_(folder, ".hsareplay-slurm-") {}

  // Returns the jobs' names. Only sbatch knows which cluster takes a job, and so which MaxArraySize and
  // max_array_tasks hold. An array that it refuses is therefore halved.
  std::string submit(const CaughtSignals& signals) {
    std::ofstream(folder_ / "job") << script();
    unsigned most = shards_;
    for (unsigned first = 0; first < shards_ && !awaitReadable({signals.descriptor()}, {});) {
      const unsigned tasks = std::min(most, shards_ - first);
      if (jobs_.submit(tasks, sharding_.slurmOptions,
                       {"--chdir=" + folder_.path().string(), fmt::format("--output={}+%a.log", first),
                        folder_ / "job", std::to_string(first)})) {
        firstShards_.insert(first);
        first += tasks;
      } else {
        most = (tasks + 1) / 2;
      }
    }
    return jobs_.names();
  }

  void await(const CaughtSignals& signals) {
    using Clock = std::chrono::steady_clock;
    std::chrono::seconds pause = kFirstAsk;
    bool isOver = false;
    for (auto next = Clock::now() + pause; !allHaveEnded();) {
      if (awaitReadable({signals.descriptor()}, 100ms)) return;
      if (Clock::now() < next) continue;
      if (isOver) break;
      isOver = !jobs_.areQueued();
      pause = isOver ? kGrace : std::min(pause + pause / 2, kRarestAsk);
      next = Clock::now() + pause;
    }
    jobs_.release();
  }

  ShardResult resultOf(unsigned shard) const {
    const std::string status = read(shard, "status");
    return {status.empty() ? Json() : Json::parse(read(shard, "json"), nullptr, false),
            status.empty() ? -1 : std::stoi(status), read(shard, "out"), read(shard, "err") + logOf(shard)};
  }

 private:
  std::string script() const {
    const std::vector<std::string>& words = sharding_.shardArguments;
    std::string command = fmt::format(R"({} {} --shard "$number/{}" --report "$shard.json" )",
                                      forShell(ownPath()), forShell(words.front()), shards_);
    for (const std::string& word : std::span(words).subspan(1)) command += forShell(word) + ' ';
    return fmt::format(R"(#!/bin/sh
number=$(($1 + SLURM_ARRAY_TASK_ID))
shard={}/$number
cd {} || exit
{}>"$shard.out" 2>"$shard.err"
echo $? >"$shard.part" && mv "$shard.part" "$shard.status"
)",
                       forShell(folder_.path()), forShell(std::filesystem::current_path()), command);
  }

  std::string read(unsigned shard, const char* kind) const {
    return readWholeFile(folder_ / fmt::format("{}.{}", shard, kind)).value_or("");
  }

  std::string logOf(unsigned shard) const {
    const auto next = firstShards_.upper_bound(shard);
    const unsigned first = next != firstShards_.begin() ? *std::prev(next) : 0;
    return readWholeFile(folder_ / fmt::format("{}+{}.log", first, shard - first)).value_or("");
  }

  // By listing the folder, which a network file system does not answer from a cache of missing names.
  bool allHaveEnded() const {
    return std::ranges::count_if(std::filesystem::directory_iterator(folder_.path()), [](const auto& entry) {
             return entry.path().extension() == ".status";
           }) >= shards_;
  }

  const Sharding& sharding_;
  const unsigned shards_;
  const TemporaryFolder folder_;
  SlurmJobs jobs_;
  std::set<unsigned> firstShards_;  // Of each array.
};

}  // namespace

// Shards may be numbered from 0 or from 1: shard N of N is shard 0.
Shard shardOf(const Sharding& sharding) {
  const std::string& text = sharding.shard;
  if (text.empty()) return {};
  const std::size_t slash = text.find('/');
  return readingAt("--shard " + text, [&]() -> Shard {
    if (slash == std::string::npos) throw Error("write I/N, as in 2/8");
    const Shard shard{parseCount(text.substr(0, slash)), parseCount(text.substr(slash + 1))};
    if (shard.count == 0 || shard.index > shard.count) throw Error("I must not be more than N, nor N 0");
    return {shard.index % shard.count, shard.count};
  });
}

unsigned jobsOf(const Sharding& sharding) {
  cpu_set_t allowed;
  if (sharding.jobs != 0 || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return std::max(sharding.jobs, 1U);
  return static_cast<unsigned>(CPU_COUNT(&allowed));
}

std::vector<ShardResult> runOnSlurm(const Sharding& sharding, std::uint64_t items, const std::string& folder,
                                    void (*tell)(std::string_view)) {
  if (sharding.slurm.value_or(0) == 0) throw Error("--slurm: there must be at least one shard");
  if (items == 0) throw Error("there is nothing to run");
  const auto shards = static_cast<unsigned>(std::min<std::uint64_t>(sharding.slurm.value_or(0), items));
  const CaughtSignals signals;
  ShardsOnSlurm array(sharding, shards, folder);
  tell(fmt::format("waiting for Slurm's {}, of {} shards", array.submit(signals), shards));
  array.await(signals);
  std::vector<ShardResult> results(shards);
  for (unsigned shard = 0; shard < shards; ++shard) results[shard] = array.resultOf(shard);
  return results;
}

std::string lossText(const std::vector<ShardResult>& results, std::size_t shard) {
  constexpr std::size_t kShown = 400;
  const std::string_view said = trimmed(results[shard].err);
  return fmt::format("shard {} of {} was lost, and gave no report{}{}", shard, results.size(),
                     said.empty() ? "" : ": ", said.substr(said.size() - std::min(said.size(), kShown)));
}

}  // namespace hsareplay::harness
