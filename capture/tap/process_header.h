#pragma once

#include "trace/table_layout.h"
#include "trace/trace_generated.h"

namespace hsareplay::capture {

// What a trace says of this process. It has no command line, and only variables that steer the runtime.
fb::HeaderT describeProcess(const trace::RootTable& table, const std::string& runtime);

fb::PacketMode requestedPacketMode();
// Throws Error.
fb::Contents requestedContents();

}  // namespace hsareplay::capture
