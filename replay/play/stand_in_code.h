#pragma once

#include "trace/event.h"
#include "trace/trace_generated.h"

namespace hsareplay::replay {

// A code object for the same GPU with the same symbols and kernel descriptors, whose kernels end at once and
// whose variables are zero. Real ROCr loads it too.
trace::Buffer buildStandInCode(const fb::CodeObjectT& code);

}  // namespace hsareplay::replay
