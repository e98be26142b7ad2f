// Holds a seeded process still when it crashes, so that its supervisor can see where.
#pragma once

#include "mock_hsa/runtime/context.h"
#include "protocol/run_file.h"

namespace hsareplay::mock {

// Leaves alone the signals that already have a handler. Both arguments must last as long as the process.
void watchForCrashes(Context& context, const protocol::RunFile& run);

}  // namespace hsareplay::mock
