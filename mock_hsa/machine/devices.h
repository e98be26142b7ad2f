// The GPUs that the mock can be by name, with the figures that rocminfo reports for them.
#pragma once

#include <optional>

#include "mock_hsa/machine/machine_spec.h"

namespace hsareplay::mock {

inline constexpr std::string_view kDefaultDevice = "MI210";
inline constexpr unsigned kMostGpus = 8;

std::vector<std::string> deviceTargets();
// The products, and then their targets.
std::vector<std::string> deviceNames();

// A host with `gpus` of that device. Case, spaces and hyphens in the name do not matter. It may also be
// the name that rocminfo prints, and may end with features, as "gfx942:xnack+" does. Nothing if the device is
// unknown.
std::optional<std::vector<AgentSpec>> hostWith(std::string_view device, unsigned gpus);

// What rocminfo and the older ROCr versions do not show of a GPU.
struct GpuTraits {
  Word xccs = 1;
  Word xgmiEngines = 0;
  Word xgmiMegabytesPerSecond = 0;  // Of one link in one direction. 0 for a GPU without xGMI.
};

GpuTraits traitsOf(std::string_view target, Word shaderEngines);

}  // namespace hsareplay::mock
