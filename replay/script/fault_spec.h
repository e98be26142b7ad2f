#pragma once

#include "mock_hsa/script.h"

namespace hsareplay::replay {

// KIND, or KIND:KEY=VALUE,... where the first value may stand without its key. docs/faults.md lists them.
// Throws Error, with the choices.
mock::Fault parseFault(const std::string& spec);

}  // namespace hsareplay::replay
