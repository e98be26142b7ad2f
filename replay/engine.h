// Replays a trace: one thread for each recorded thread issues its calls and packets, and the calling thread
// supervises.
#pragma once

#include "protocol/process_result.h"
#include "replay/backend.h"
#include "replay/options.h"
#include "trace/format/trace_source.h"

namespace hsareplay::replay {

// Throws Error if the trace cannot be read. After any verdict but Ok, threads may be left blocked for good,
// so the process should end without waiting for them.
protocol::ProcessResult replay(trace::TraceSource source, const Backend& backend,
                               const ReplayOptions& options = {});

}  // namespace hsareplay::replay
