// ROCM_DEBUG_AGENT_OPTIONS, as AMD's agent takes them.
#pragma once

#include <string>

namespace hsareplay::agents::debug {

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

}  // namespace hsareplay::agents::debug
