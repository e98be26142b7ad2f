#include "cli/sharding.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <vector>

#include "cli/output.h"
#include "harness/launch/installation.h"
#include "os/text/bad_input.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::cli {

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

std::vector<harness::ShardResult> runOnSlurm(const Sharding& sharding, std::uint64_t items,
                                             const std::string& folder) {
  if (sharding.slurm.value_or(0) == 0) throw Error("--slurm: there must be at least one shard");
  if (items == 0) throw Error("there is nothing to run");
  harness::ArrayJob job{{harness::ownPath()},
                        static_cast<unsigned>(std::min<std::uint64_t>(sharding.slurm.value_or(0), items)),
                        sharding.slurmOptions,
                        folder,
                        tell};
  job.command.insert(job.command.end(), sharding.shardArguments.begin(), sharding.shardArguments.end());
  return runArray(job);
}

std::string lossText(const std::vector<harness::ShardResult>& results, std::size_t shard) {
  constexpr std::size_t kShown = 400;
  const std::string_view said = trimmed(results[shard].err);
  return fmt::format("shard {} of {} was lost, and gave no report{}{}", shard, results.size(),
                     said.empty() ? "" : ": ", said.substr(said.size() - std::min(said.size(), kShown)));
}

}  // namespace hsareplay::cli
