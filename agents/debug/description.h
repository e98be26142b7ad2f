// The debug agent's file, and its settings: ROCM_DEBUG_AGENT_OPTIONS, as AMD's agent takes them.
#pragma once

#include "agents/base/description.h"

namespace hsareplay::agents {

namespace files {
inline constexpr const char* kDebugReport = "debug_report.txt";
}  // namespace files

namespace debug {

inline constexpr const char* kOptionsVariable = "ROCM_DEBUG_AGENT_OPTIONS";

struct Options {
  enum class Level : std::uint8_t { None, Error, Warning, Info, Verbose };

  // Throws Error, also for --help, with the usage.
  static Options fromEnvironment();

  bool printsAllWaves = false;
  bool handlesSigquit = true;
  bool wantsPreciseMemory = false;
  Level level = Level::Warning;
  std::string output;
  std::string codeFolder;  // Empty if code objects are not saved.
};

}  // namespace debug

inline AgentDescription describeDebugAgent() {
  const auto prepare = [](const OptionValues& /*options*/, const GpuNames& /*gpus*/, AgentSetup& setup) {
    debug::Options::fromEnvironment();
    setup.variables["HSA_ENABLE_DEBUG"] = "1";
  };
  return {.name = "debug", .files = {files::kDebugReport}, .worksInTestKit = false, .prepare = prepare};
}

}  // namespace hsareplay::agents
