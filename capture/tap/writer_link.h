// The way to whoever is to write this process's trace.
#pragma once

#include "trace/file.h"

namespace hsareplay::capture {

// A socket to `hsareplay record`, or else to a writer that is started now. Throws Error.
trace::File connectToWriter();

}  // namespace hsareplay::capture
