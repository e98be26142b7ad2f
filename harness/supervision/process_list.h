// The processes of a command, from what each has noted in the run file.
#pragma once

#include <vector>

#include "protocol/run_file.h"

namespace hsareplay::harness {

struct ListedProcess : protocol::ProcessRecord {
  Word digest = 0;
  Word dispatches = 0;
};

// In the order of their starts. A process that has called exec is listed once.
std::vector<ListedProcess> listProcesses(const protocol::RunFile& run);

}  // namespace hsareplay::harness
