// The way to whoever is to write this process's trace, and the header that the process sends there.
#pragma once

#include "os/file.h"
#include "rocm/api/table_layout.h"
#include "trace/format/trace_generated.h"

namespace hsareplay::capture {

// It has no command line, and only variables that steer the runtime. Throws Error.
fb::HeaderT describeProcess(const RootTable& table, const std::string& runtime);

// A socket to `hsareplay record`, or else to a writer that is started now. Throws Error.
File connectToWriter();

}  // namespace hsareplay::capture
