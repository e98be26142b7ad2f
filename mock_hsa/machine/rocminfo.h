#pragma once

#include "mock_hsa/machine/machine_spec.h"

namespace hsareplay::mock {

// The agents in rocminfo's output, of any ROCm version and as people paste it: with colour codes, any line
// ends, quoted in a mail, and with other text around it. Throws Error, with the line, if an agent is
// unusable.
std::vector<AgentSpec> parseRocminfo(std::string_view text, const std::string& fileName);

}  // namespace hsareplay::mock
