#pragma once

#include "agents/base/agent.h"
#include "agents/opencl/functions.h"

namespace hsareplay::agents::opencl {

// Starts the agent that intercept() leads to, above the functions in `next`.
Agent* launchOpenClAgent(const Table& next);

}  // namespace hsareplay::agents::opencl
