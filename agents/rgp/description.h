// The RGP agent's files and settings. The settings are what the Radeon GPU Profiler would ask of a driver.
#pragma once

#include <optional>
#include <vector>

#include "agents/base/description.h"
#include "mock_hsa/pal/pal_faults.h"

namespace hsareplay::agents {

namespace files {
// Later captures of a run have "-2" and so on before the suffix.
inline constexpr const char* kCapture = "capture.rgp";
}  // namespace files

struct RgpSettings {
  // Dispatches, from 1, with both ends included.
  struct Window {
    Word first = 1;
    std::optional<Word> last{};
  };

  // clang-format off
  static constexpr Setting kAll[] = {
    {"--rgp-window", "HSAREPLAY_RGP_WINDOW", Setting::Text, "Dispatches to capture, from 1: FIRST:LAST, and more after commas (default: 1:)"},
    {"--rgp-prepare", "HSAREPLAY_RGP_PREPARE", Setting::Count, "Calibrate the clocks over so many dispatches before a window"},
    {"--rgp-queue", "HSAREPLAY_RGP_QUEUE", Setting::Count, "Only this queue's work, by its Queue_Id"},
    {"--rgp-idle", "HSAREPLAY_RGP_IDLE", Setting::Time, "End a capture after so long without a dispatch (default: 10s)"},
    {"--rgp-se-mask", "HSAREPLAY_RGP_SE_MASK", Setting::Count, "Shader engines to trace in detail"},
    {"--rgp-instructions", "HSAREPLAY_RGP_INSTRUCTIONS", Setting::Flag, "Ask for instruction tokens"},
    {"--rgp-memory", "HSAREPLAY_RGP_MEMORY", Setting::Text, "Size of each engine's thread trace (default: 128M)"},
    {"--rgp-counters", "HSAREPLAY_RGP_COUNTERS", Setting::Text, "Streamed counters: BLOCK:EVENT or BLOCK[INSTANCE]:EVENT, with commas"},
    {"--rgp-counter-interval", "HSAREPLAY_RGP_COUNTER_INTERVAL", Setting::Count, "Cycles between their samples (default: 4096)"},
    {"--rgp-counter-memory", "HSAREPLAY_RGP_COUNTER_MEMORY", Setting::Text, "Size of their samples (default: 128M)"},
    {"--rgp-fault", "HSAREPLAY_RGP_FAULT", Setting::Text, "Make PAL fail or be late: CALL[,nth=N][,count=N|all][,late=TIME];..."},
  };
  // clang-format on

  void apply(std::string_view option, const char* value);

  std::vector<Window> windows;  // In order. If there is none, the window is from the first dispatch on.
  Word queue = 0;               // From 1; 0 for all.
  Nanoseconds idle = 10'000'000'000;
  pal::TraceParameters parameters;
  std::vector<pal::PalFault> faults;
};

AgentDescription describeRgpAgent();

}  // namespace hsareplay::agents
