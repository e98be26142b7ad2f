#pragma once

#include "protocol/script.h"

namespace hsareplay::harness {

// KIND, or KIND:KEY=VALUE,... where the first value may stand without its key. docs/faults.md lists them.
// Throws Error, with the choices.
protocol::Fault parseFault(const std::string& spec);

}  // namespace hsareplay::harness
