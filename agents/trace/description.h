// The HSA trace agent's files and settings.
#pragma once

#include "agents/base/description.h"

namespace hsareplay::agents {

namespace files {
inline constexpr const char* kAtp = "trace.atp";
inline constexpr const char* kTimeline = "timeline.json";
inline constexpr const char* kApiTrace = "hsa_api_trace.csv";
inline constexpr const char* kKernelTrace = "kernel_trace.csv";
inline constexpr const char* kCopyTrace = "memory_copy_trace.csv";
}  // namespace files

struct TraceSettings {
  // clang-format off
  static constexpr Setting kAll[] = {
    {"--no-copy-times", "HSAREPLAY_NO_COPY_TIMES", Setting::Flag, "Leave the signals of copies alone, and list no copies"},
  };
  // clang-format on

  void apply(std::string_view /*option*/, const char* value) { timesCopies = !parseSwitch(value); }

  bool timesCopies = true;
};

inline AgentDescription describeTraceAgent() {
  return {.name = "trace",
          .settings = TraceSettings::kAll,
          .files = {files::kAtp, files::kTimeline, files::kApiTrace, files::kKernelTrace, files::kCopyTrace},
          .prepare = checkSettings<TraceSettings>};
}

}  // namespace hsareplay::agents
