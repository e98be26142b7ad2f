// What explore and test have in common: jobs, shards and Slurm.
#pragma once

#include <vector>

#include "cli/verbs.h"
#include "harness/slurm/slurm_array.h"

namespace hsareplay::cli {

struct Shard {
  std::uint64_t index = 0;  // It takes every item whose number leaves this remainder.
  std::uint64_t count = 1;
};

// All of these throw Error.
Shard shardOf(const Sharding& sharding);
// By default, one for each processor that this process may use.
unsigned jobsOf(const Sharding& sharding);
// In as many shards as --slurm says, or as there are items if those are fewer.
std::vector<harness::ShardResult> runOnSlurm(const Sharding& sharding, std::uint64_t items,
                                             const std::string& folder);

// "shard 2 of 4 was lost: ..."
std::string lossText(const std::vector<harness::ShardResult>& results, std::size_t shard);

}  // namespace hsareplay::cli
