// Which ROCr version the mock imitates, and how that version describes a machine.
#pragma once

#include "rocm/rocr_versions.h"
#include "trace/format/machine.h"

namespace hsareplay::mock {

// The version that described the machine, or the nearest that the table has.
const RocrVersion& rocrOf(const trace::Machine& machine);

// The machine without the attributes and the pools that came after that version.
trace::Machine asSeenBy(const RocrVersion& version, const trace::Machine& machine);

}  // namespace hsareplay::mock
