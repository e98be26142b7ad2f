// The mock's state as a scene, for a diagnosis.
#pragma once

#include "mock_hsa/runtime/runtime.h"

namespace hsareplay::mock {

// From inside. The runtime is null outside hsa_init and hsa_shut_down.
trace::Scene describeScene(Context& context, const Runtime* runtime);

}  // namespace hsareplay::mock
