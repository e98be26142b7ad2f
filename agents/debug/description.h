// The debug agent's file. Its settings are those of AMD's agent, in options.h.
#pragma once

#include "agents/base/description.h"
#include "agents/debug/options.h"

namespace hsareplay::agents {

namespace files {
inline constexpr const char* kDebugReport = "debug_report.txt";
}  // namespace files

inline AgentDescription describeDebugAgent() {
  const auto prepare = [](const OptionValues& /*options*/, const GpuNames& /*gpus*/, AgentSetup& setup) {
    debug::Options::fromEnvironment();
    setup.variables["HSA_ENABLE_DEBUG"] = "1";
  };
  return {.name = "debug", .files = {files::kDebugReport}, .worksInTestKit = false, .prepare = prepare};
}

}  // namespace hsareplay::agents
