#pragma once

#include "rocm/api/table_layout.h"
#include "trace/format/trace_generated.h"

namespace hsareplay::capture {

// What a trace says of this process. It has no command line, and only variables that steer the runtime.
fb::HeaderT describeProcess(const RootTable& table, const std::string& runtime);

fb::PacketMode requestedPacketMode();
// Throws Error.
fb::Contents requestedContents();

}  // namespace hsareplay::capture
