// What explore and test have in common: jobs, shards and Slurm.
#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "harness/launch/options.h"
#include "os/text/json.h"

namespace hsareplay::harness {

struct Shard {
  std::uint64_t index = 0;  // It takes every item whose number leaves this remainder.
  std::uint64_t count = 1;
};

struct ShardResult {
  Json report;  // Not an object if the shard was lost.
  int status = 0;
  std::string out;
  std::string err;
};

// All of these throw Error.
Shard shardOf(const Sharding& sharding);
// By default, one for each processor that this process may use.
unsigned jobsOf(const Sharding& sharding);

// Runs as many shards as --slurm says, or as there are items if those are fewer, in job arrays, and waits for
// them. The nodes must see this installation and the folder, which holds the job's own files while it lasts.
// A signal that asks this process to end cancels the jobs first.
std::vector<ShardResult> runOnSlurm(const Sharding& sharding, std::uint64_t items, const std::string& folder,
                                    void (*tell)(std::string_view));

// "shard 2 of 4 was lost: ..."
std::string lossText(const std::vector<ShardResult>& results, std::size_t shard);

}  // namespace hsareplay::harness
