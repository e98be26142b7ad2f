// The machine and the ROCr version that a launch description asks for.
#pragma once

#include "protocol/launch.h"
#include "rocm/rocr_versions.h"
#include "trace/format/machine.h"

namespace hsareplay::mock {

// For Launch::machine.
std::vector<Buffer> packMachine(const trace::Machine& machine);

// Null if it asks for none. Throws Error.
const RocrVersion* requestedRocr(const protocol::Launch& launch);

// As the ROCr that described it saw it. Throws Error.
trace::Machine machineAsDescribed(const protocol::Launch& launch);
Word hashOfMachine(const protocol::Launch& launch);

// As the ROCr version of this process sees it. Throws Error.
trace::Machine machineOf(const protocol::Launch& launch);
// A hash of all that machineOf depends on. Throws Error.
Word machineKey(const protocol::Launch& launch);

// In playback, gives this process those recorded variables of its rank that it lacks. The command has set
// those that all ranks share. Throws Error.
void setSwitchesOfRank(const protocol::Launch& launch);

// Prints a warning if the process has a HIP that cannot use the machine.
void warnIfHipRefuses(const trace::Machine& machine);

}  // namespace hsareplay::mock
