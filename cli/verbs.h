// What each verb takes. main.cpp parses these, and each verb's file prints its result and returns the exit
// status. Bad input throws Error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hsareplay::cli {

inline constexpr int kExitFine = 0;
inline constexpr int kExitFinding = 1;
inline constexpr int kExitBadInput = 2;

struct RecordArguments {
  std::string directory = ".";
  std::string packets = "exact";
  std::vector<std::string> command;
};
int record(const RecordArguments& arguments);

struct ReplayArguments {
  std::string trace;
  std::string backend = "mock";
  std::uint64_t seed = 0;
  std::string report;
  std::vector<std::string> tools;
  char** commandLine = nullptr;  // To start again with the scheduler loaded.
};
int replay(const ReplayArguments& arguments);

struct RunArguments {
  std::string device;
  std::optional<unsigned> gpus;
  std::string abi;
  std::vector<std::string> tools;
  std::vector<std::string> command;
};
int run(const RunArguments& arguments);

struct InfoArguments {
  std::string trace;
  bool json = false;
};
int info(const InfoArguments& arguments);

struct DumpArguments {
  std::string trace;
  std::string format = "text";
  std::vector<std::uint32_t> threads;
  std::vector<std::string> functions;
  std::string range;
};
int dump(const DumpArguments& arguments);

struct RecoverArguments {
  std::string trace;
  std::string output;
};
int recover(const RecoverArguments& arguments);

}  // namespace hsareplay::cli
