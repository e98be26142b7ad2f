#pragma once

#include "mock_hsa/machine/machine_spec.h"
#include "rocm/rocr_versions.h"

namespace hsareplay::mock {

// The agents in rocminfo's output, of any ROCm version and as people paste it: with colour codes, any line
// ends, quoted in a mail, and with other text around it. Throws Error, with the line, if an agent is
// unusable.
std::vector<AgentSpec> parseRocminfo(std::string_view text, const std::string& fileName);

// The version that printed the output if that is newer than kDefaultRocr, and otherwise kDefaultRocr.
const RocrVersion& rocrOfRocminfo(std::string_view text);

}  // namespace hsareplay::mock
