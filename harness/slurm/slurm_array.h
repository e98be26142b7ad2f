// Shards of one of our own commands, as a Slurm job array. The nodes must see this installation and the
// folder.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <vector>

#include "os/text/json.h"

namespace hsareplay::harness {

struct ArrayJob {
  std::vector<std::string> command;  // Each shard gets --shard and --report after its verb.
  unsigned shards = 1;
  std::vector<std::string> sbatchOptions;
  std::string folder;  // For the job's own files, while it lasts.
  std::function<void(const std::string&)> tell;
};

struct ShardResult {
  Json report;  // Not an object if the shard was lost.
  int status = 0;
  std::string out;
  std::string err;
};

// Waits for all of them. A signal that asks this process to end cancels the job first. Throws Error.
std::vector<ShardResult> runArray(const ArrayJob& job);

}  // namespace hsareplay::harness
