// Which ROCr versions this process can run on, by the HSA functions that its modules import.
//
// A library's name does not tell: HIP 5.2 and 5.7 have one soname, and each fails on the other's ROCr.
#pragma once

#include "mock_hsa/machine/rocr_choice.h"

namespace hsareplay::mock {

// It looks at the modules again only if one has been loaded or unloaded since. Calls must not overlap.
ClientNeeds clientNeeds();

// False if the process has a HIP that does not know that target, such as "gfx950".
bool hipKnowsTarget(std::string_view target);

}  // namespace hsareplay::mock
