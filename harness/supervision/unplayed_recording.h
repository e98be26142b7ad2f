// The divergences that no process can see for itself: a command that ends well without any of its
// recording's work, and a recorded rank that never ran.
#pragma once

#include "protocol/run_file.h"

namespace hsareplay::harness {

// For a command that has ended. It reads a trace only if there is reason to suspect either.
std::optional<protocol::ProcessResult> findUnplayedRecording(const protocol::Launch& launch,
                                                             const protocol::RunFile& run);

}  // namespace hsareplay::harness
