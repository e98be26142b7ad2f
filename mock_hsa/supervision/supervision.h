// A process's side of being supervised: it takes its launch description, counts where the supervisor can see,
// forks for a search, and ends with a result when it hangs, crashes or breaks the protocol.
#pragma once

#include "mock_hsa/process/process.h"

namespace hsareplay::mock {

// Once for a process. Without a supervisor, a violation is printed and ends the process all the same.
void startSupervision(Process& process);

}  // namespace hsareplay::mock
