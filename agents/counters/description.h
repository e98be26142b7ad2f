// The counter agent's files and settings.
#pragma once

#include "agents/base/description.h"
#include "rocm/counters/definitions.h"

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
// A scenario may name these counters too, so the option needs no agent.
inline constexpr const char* kCounterDefinitionsOption = "--counter-definitions";

struct CounterSettings {
  // clang-format off
  static constexpr Setting kAll[] = {
    {"--counters", "HSAREPLAY_COUNTERS", Setting::NameOrFile, "Counters: names with commas, or a list in the form of RCP, rocprof or rocprofv3"},
    {kCounterDefinitionsOption, kCounterDefinitionsVariable, Setting::File, "AMD's counter_defs.yaml, or a file like it (default: that of ROCm, if any)"},
    {"--pass", kPassVariable, Setting::Count, "Only this pass, from 1"},
    {"--session-timeout", "HSAREPLAY_SESSION_TIMEOUT", Setting::Time, "Give up on a kernel after so long (default: 10s)"},
    {"--isa", "HSAREPLAY_ISA", Setting::Flag, "Also write each kernel's disassembly"},
  };
  // clang-format on

  void apply(std::string_view option, const char* value);

  std::string counters{};
  std::string definitions{};
  Word pass = 0;  // 0 if none is named.
  Nanoseconds sessionTimeout = 10'000'000'000;
  bool dumpsIsa = false;
};

// The file that the option or else its variable names, or an empty string.
std::string counterDefinitionsIn(const OptionValues& options);

AgentDescription describeCounterAgent();

}  // namespace hsareplay::agents
