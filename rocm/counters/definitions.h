// AMD's definitions of counters: the file counter_defs.yaml of rocprofiler-sdk, and users' files of that
// form. It has had two layouts: a mapping from each counter's name, and since 2025 a list under
// "rocprofiler-sdk".
#pragma once

#include <string>
#include <vector>

namespace hsareplay::inline rocm {

// The file that the user has named.
inline constexpr const char* kCounterDefinitionsVariable = "HSAREPLAY_COUNTER_DEFINITIONS";

struct CounterDefinition {
  std::string name;
  std::string meaning;
  std::string formula{};  // Empty for a hardware counter.
  std::string block{};
  unsigned select = 0;
  std::string place{};  // "counter_defs.yaml:12"
};

// Those for one processor, such as "gfx90a". `path` is the file, its folder, or the folder of a ROCm. Throws
// Error.
std::vector<CounterDefinition> readCounterDefinitions(const std::string& path, std::string_view processor);

// The file that rocprofiler-sdk would read, or an empty string if there is none. It is looked for in
// ROCPROFILER_METRICS_PATH, then in the ROCm at `prefix`, and then in the one at ROCM_PATH or /opt/rocm.
std::string installedCounterDefinitions(const std::string& prefix = {});

}  // namespace hsareplay::inline rocm
