// The mock's state as a snapshot, for a diagnosis.
#pragma once

#include "mock_hsa/runtime/runtime.h"

namespace hsareplay::mock {

// From inside. The runtime is null outside hsa_init and hsa_shut_down.
protocol::HangSnapshot takeSnapshot(Context& context, const Runtime* runtime);

}  // namespace hsareplay::mock
