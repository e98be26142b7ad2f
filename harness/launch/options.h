// What a user can ask of a run or a replay, as the command line gives it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trace/format/job_choice.h"

namespace hsareplay::harness {

// What every verb takes that runs something on the mock.
struct RunOptions {
  std::vector<std::string> tools;
  std::vector<std::string> agents;
  std::map<std::string, std::string> agentSettings;  // By option; "1" for a flag.
  std::string agentFolder;
  std::vector<std::string> faults;
  std::string scenario;
  std::string counterValues;
  std::optional<std::uint64_t> seed;
  std::string schedule;
  std::string hangTimeout;
  bool noChecks = false;
  std::string report;
  std::vector<std::string> hostKernels;
  std::string checks;
};

struct ReplayArguments {
  std::string trace;
  trace::JobChoice choice{};
  std::string backend = "mock";
  std::string kernels = "stand-ins";
  std::string abi{};
  bool recordedTool = false;
  RunOptions options;
};

struct MachineArguments {
  std::string device;
  std::optional<unsigned> gpus;
  std::string abi;
  trace::JobChoice choice{};  // If the device is a job's folder.
};

struct RunArguments {
  MachineArguments machine;
  RunOptions options;
  std::vector<std::string> command;
  std::string timeLimit{};
  std::string from{};
};

// How work is shared among processors and nodes.
struct Sharding {
  unsigned jobs = 0;
  std::string shard;
  std::optional<unsigned> slurm;
  std::vector<std::string> slurmOptions;
  // The verb and its arguments as they were given, without these last two, --report and --junit.
  std::vector<std::string> shardArguments;
};

}  // namespace hsareplay::harness
