// The machines that a program's HIP cannot use. HIP itself then only reports that there is no GPU, or aborts.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "mock_hsa/machine/rocr_choice.h"

namespace hsareplay::mock {

// Says what is wrong with the first GPU that HIP cannot use, and what to try. `isKnown` gets a target, such
// as "gfx942".
std::optional<std::string> whyHipRefuses(const trace::Machine& machine, const ClientNeeds& needs,
                                         const std::function<bool(std::string_view)>& isKnown);

}  // namespace hsareplay::mock
