// A job's traces, each reduced to what the diagnosis of the job needs.
#pragma once

#include "diagnosis/job/job_diagnosis.h"
#include "trace/format/job_traces.h"

namespace hsareplay::diagnosis {

// `symbols` is a folder of debug files, or empty. Throws Error.
JobProcess summarizeTrace(const trace::TraceSource& source, const std::string& path,
                          const std::string& symbols = {});

struct DiagnosedTraces {
  std::vector<JobProcess> processes;  // In the job's order, without those that are damaged.
  std::vector<std::string> problems;  // One for each of those.
  std::vector<std::uint32_t> missingRanks;
};

// Uses all the processors, and holds one trace for each at a time.
DiagnosedTraces diagnoseTraces(const trace::JobTraces& job, const std::string& symbols = {});

}  // namespace hsareplay::diagnosis
