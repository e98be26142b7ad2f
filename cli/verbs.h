// What each verb takes. grammar.cpp parses these, and each verb's file prints its result and returns the exit
// status. Bad input throws Error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/launch/options.h"
#include "os/text/json.h"
#include "protocol/exit_status.h"

namespace hsareplay::cli {

using harness::MachineArguments;
using harness::ReplayArguments;
using harness::RunArguments;
using harness::RunOptions;
using harness::Sharding;

struct RecordArguments {
  std::string directory = ".";
  std::string packets = "exact";
  std::vector<std::string> contents;
  std::vector<std::string> without;
  bool kernelTimes = false;
  std::string keepLast;
  std::string hangTimeout;
  std::vector<std::string> command;
};
int record(const RecordArguments& arguments);

int replay(const ReplayArguments& arguments);
int run(const RunArguments& arguments);

struct ExploreArguments {
  std::string trace;
  bool recordedTool = false;
  std::vector<std::string> command;
  std::string from;
  MachineArguments machine;
  RunOptions options;
  std::uint64_t schedules = 1000;
  Sharding sharding;
  std::string strategy = "mix";
  std::string timeLimit = "2min";
  std::string directory = ".";
};
int explore(const ExploreArguments& arguments);

struct DiagnoseArguments {
  std::string trace;
  trace::JobChoice choice;
  bool json = false;
  bool isVerbose = false;
  std::string html;
  std::string symbols;
};
int diagnose(const DiagnoseArguments& arguments);

struct MinimizeArguments {
  ReplayArguments replay;
  std::string output = ".";
};
int minimize(const MinimizeArguments& arguments);

struct ExportArguments {
  std::string trace;
  trace::JobChoice choice;
  std::string output;
};
int exportTrace(const ExportArguments& arguments);

struct CountersArguments {
  MachineArguments machine;
  std::string counters;
  std::string definitions;
  bool json = false;
};
int listCounters(const CountersArguments& arguments);

struct InfoArguments {
  std::string trace;
  trace::JobChoice choice;
  bool json = false;
};
int info(const InfoArguments& arguments);
int infoOfCapture(const InfoArguments& arguments);
// From the dispatches of each kernel, the busiest first.
Json kernelsJson(const std::map<std::string, std::uint64_t>& byName);

// What --range gives, with both ends included.
struct EventRange {
  std::uint64_t first = 0;
  std::uint64_t last = UINT64_MAX;

  bool operator==(const EventRange&) const = default;
};
EventRange parseEventRange(const std::string& range);

struct DumpArguments {
  std::string trace;
  trace::JobChoice choice;
  std::string format = "text";
  std::vector<std::uint32_t> threads;
  std::vector<std::string> functions;
  std::string range;
};
int dump(const DumpArguments& arguments);
int dumpCapture(const DumpArguments& arguments);

struct AssembleArguments {
  std::string file;
  std::string output;
};
int assemble(const AssembleArguments& arguments);

struct DiffArguments {
  std::string first;
  std::string second;
  trace::JobChoice choice;
  bool json = false;
};
int diff(const DiffArguments& arguments);

struct TestArguments {
  std::string folder;
  std::string junit;
  std::string report;
  bool update = false;
  bool list = false;
  Sharding sharding;
};
int test(const TestArguments& arguments);

struct TrimArguments {
  std::string trace;
  trace::JobChoice choice;
  std::string output;
  std::string range;
  std::string from;
  std::string to;
  bool anonymize = false;
};
int trim(const TrimArguments& arguments);

struct RecoverArguments {
  std::string trace;
  trace::JobChoice choice;
  std::string output;
};
int recover(const RecoverArguments& arguments);

// Arguments back into a command that repeats a run, quoted for a shell. --report and -o are left out.
std::string commandLineOf(const RunArguments& arguments);
std::string commandLineOf(const ReplayArguments& arguments);

}  // namespace hsareplay::cli
