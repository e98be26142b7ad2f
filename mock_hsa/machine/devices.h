// The GPUs that the mock can be by name, with the figures that rocminfo reports for them.
#pragma once

#include <optional>

#include "mock_hsa/machine/machine_spec.h"

namespace hsareplay::mock {

inline constexpr std::string_view kDefaultDevice = "MI210";
inline constexpr unsigned kMostGpus = 8;

std::vector<std::string> deviceNames();

// A host with `gpus` of that device. Case, spaces and hyphens in the name do not matter. Nothing if the
// device is unknown.
std::optional<std::vector<AgentSpec>> hostWith(std::string_view device, unsigned gpus);

}  // namespace hsareplay::mock
