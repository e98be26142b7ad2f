// One report: the device is held still, its stopped waves are written down, and it goes on.
#pragma once

#include "agents/base/ids.h"
#include "agents/debug/debugger.h"

namespace hsareplay::agents::debug {

// With `all`, running waves are stopped for it too. Throws Error.
void reportWaves(Debugger& debugger, const Options& options, Ids& ids, bool all);

}  // namespace hsareplay::agents::debug
