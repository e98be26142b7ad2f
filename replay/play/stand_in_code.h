#pragma once

#include "trace/format/event.h"
#include "trace/format/trace_generated.h"

namespace hsareplay::replay {

// A code object for the same GPU with the same symbols and kernel descriptors, whose kernels end at once and
// whose variables are zero. Real ROCr loads it too.
Buffer buildStandInCode(const fb::CodeObjectT& code);

}  // namespace hsareplay::replay
