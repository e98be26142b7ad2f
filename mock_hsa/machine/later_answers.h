// What later ROCr versions say of a machine that an earlier one described. Each function works it out from
// what the machine has, and leaves alone whatever is there already.
#pragma once

#include "mock_hsa/machine/machine_spec.h"

namespace hsareplay::mock {

// All the attributes that came after ROCr 5.2.
void addLaterAttributes(trace::Machine& machine);

// An extended fine-grained pool after the first pool of each agent of that kind.
void addExtendedFineGrainedPools(trace::Machine& machine, DeviceKind owners);

// The generic ISA after each GPU's own, for the processors that have one.
void addGenericIsas(trace::Machine& machine);

}  // namespace hsareplay::mock
