// The aqlprofile extension, which on a GPU node is a library of AMD's that builds counter packets. Tracers
// ask for its table and its version before they start, whether or not they count anything.
#pragma once

#include <vector>

#include "trace/api_entries.h"

namespace hsareplay::mock {

std::vector<trace::Entry> aqlProfileTable(bool version6);

}  // namespace hsareplay::mock
