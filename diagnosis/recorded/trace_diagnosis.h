// Who waits for whom at the end of a trace, from the trace alone.
#pragma once

#include "diagnosis/job/job_diagnosis.h"
#include "diagnosis/live_process.h"
#include "trace/format/trace_source.h"

namespace hsareplay::diagnosis {

// The verdict is a hang only if the recording ends stuck. Waits that were in flight are listed either way.
// `live` is the recorded process, if it is still there, and `symbols` a folder of debug files. Throws Error.
Report diagnoseTrace(const trace::TraceSource& source, const LiveProcess* live = nullptr,
                     const std::string& symbols = {});
// The same, with what the diagnosis of the process's job needs.
JobProcess diagnoseProcess(const trace::TraceSource& source, const LiveProcess* live,
                           const std::string& symbols);

}  // namespace hsareplay::diagnosis
