// The counter agent's files and settings.
#pragma once

#include "agents/base/description.h"

namespace hsareplay::agents {

namespace files {
inline constexpr const char* kCounterCollection = "counter_collection.csv";
inline constexpr const char* kCounterSources = "counter_sources.csv";
inline constexpr const char* kRcpCounters = "counters.hsa.csv";
inline constexpr const char* kRcpOccupancy = "kernels.occupancy";
inline constexpr const char* kOccupancy = "occupancy.csv";
inline constexpr const char* kIsaFolder = "isa";
}  // namespace files

inline constexpr const char* kPassVariable = "HSAREPLAY_PASS";

struct CounterSettings {
  // clang-format off
  static constexpr Setting kAll[] = {
    {"--counters", "HSAREPLAY_COUNTERS", Setting::NameOrFile, "Counters: names with commas, or a list in RCP's or rocprof's form"},
    {"--pass", kPassVariable, Setting::Count, "Only this pass, from 1"},
    {"--session-timeout", "HSAREPLAY_SESSION_TIMEOUT", Setting::Time, "Give up on a kernel after so long (default: 10s)"},
    {"--isa", "HSAREPLAY_ISA", Setting::Flag, "Also write each kernel's disassembly"},
  };
  // clang-format on

  void apply(std::string_view option, const char* value);

  std::string counters;
  Word pass = 0;  // 0 if none is named.
  Nanoseconds sessionTimeout = 10'000'000'000;
  bool dumpsIsa = false;
};

// Which counters to collect, and for which dispatches.
struct CounterList {
  struct Entry {
    std::string name;
    std::string place;  // "counters.txt:3: ", or empty.
  };

  std::vector<Entry> counters;  // Each counter appears once. Empty for the default list.
  // rocprof's filters. Dispatches are counted from 0.
  Word firstDispatch = 0;
  Word endOfDispatches = ~Word{0};
  std::vector<Word> gpus;
  std::vector<std::string> kernels;  // Patterns.

  // A file, or names with commas or blanks between them. Throws Error.
  static CounterList read(const std::string& namesOrFile);
};

AgentDescription describeCounterAgent();

}  // namespace hsareplay::agents
