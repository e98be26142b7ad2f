// The command's side of protocol/fork_server.h.
#pragma once

#include "mock_hsa/scheduler/scheduler.h"
#include "protocol/fork_server.h"

namespace hsareplay::mock {

// Returns true in each fork, and false in a process that is not to serve. It does not allocate, so that a
// fork has the addresses of a plain run.
bool serveSchedules(protocol::ForkServerState& forkServer, Scheduler& scheduler);

}  // namespace hsareplay::mock
