// The aqlprofile extension, which on a GPU node is a library of AMD's that builds counter packets. The mock's
// builds packets for the mock's device. Thread traces are refused.
#pragma once

#include <vector>

#include "rocm/api/entries.h"
#include "rocm/rocr_versions.h"

namespace hsareplay::mock {

// The table's functions query agents through `api`, which must live as long as the process.
std::vector<Entry> aqlProfileTable(const ApiEntries& api, const RocrVersion& rocr);

}  // namespace hsareplay::mock
