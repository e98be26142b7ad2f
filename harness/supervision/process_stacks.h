// Where the processes of a command are, for a run that ends without a finding of the mock's.
#pragma once

#include <sys/types.h>

#include "diagnosis/report.h"

namespace hsareplay::harness {

// Nothing if the process is gone.
std::optional<pid_t> parentOf(pid_t process);
// Parents come before their children.
std::vector<pid_t> descendantsOf(pid_t ancestor);

// False for a process that has ended, even if nobody has waited for it yet.
bool isAlive(pid_t process);

// The stacks of all descendants of `ancestor`. The threads of a process that have the same stack share an
// entry.
std::vector<diagnosis::Backtrace> stacksBelow(pid_t ancestor);

}  // namespace hsareplay::harness
