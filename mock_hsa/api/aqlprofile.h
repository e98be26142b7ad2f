// The aqlprofile extension, which on a GPU node is a library of AMD's that builds counter packets. The mock's
// builds packets for the mock's device. Thread traces are refused.
#pragma once

#include <vector>

#include "rocm/api/entries.h"
#include "rocm/rocr_versions.h"

namespace hsareplay::mock {

// Its functions ask `api` about agents, for as long as the process lives.
std::vector<Entry> aqlProfileTable(const ApiEntries& api, const RocrVersion& rocr);

}  // namespace hsareplay::mock
