// The command's side of mock_hsa/screening.h.
#pragma once

#include "mock_hsa/scheduler/scheduler.h"
#include "mock_hsa/screening.h"

namespace hsareplay::mock {

// Returns true in each fork, and false in a process that is not to serve. It does not allocate, so that a
// fork has the addresses of a plain run.
bool serveSchedules(Screening& screening, Scheduler& scheduler);

}  // namespace hsareplay::mock
