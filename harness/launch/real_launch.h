// What a replay on real ROCr needs beyond one on the mock.
#pragma once

#include "harness/supervision/supervisor.h"

namespace hsareplay::harness {

// Puts the tools into HSA_TOOLS_LIB. ROCr cannot say who waits for whom, so the replay is itself recorded,
// into a folder that lasts as long as `supervised` and its copies. Throws Error.
void prepareForRocr(Supervised& supervised);

}  // namespace hsareplay::harness
