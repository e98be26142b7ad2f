// The way to whoever is to write this process's trace.
#pragma once

#include "os/file.h"

namespace hsareplay::capture {

// A socket to `hsareplay record`, or else to a writer that is started now. Throws Error.
File connectToWriter();

}  // namespace hsareplay::capture
