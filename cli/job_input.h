// The traces that a verb's TRACE, --rank and --run stand for.
#pragma once

#include <functional>

#include "harness/launch/launch_plan.h"
#include "trace/format/job_traces.h"

namespace hsareplay::cli {

// Says on stderr what it passes over, such as files that cannot be read. Throws Error.
trace::JobTraces openJob(const std::string& path, const trace::JobChoice& choice);

// For a verb that can take one trace only. Says on stderr which it takes, if a rank has several. Throws
// Error.
const trace::ProcessTrace& oneTraceOf(const trace::JobTraces& job);

// One damaged trace must not hide the others, so its Error is only printed. Returns kExitBadInput if any of
// the job's traces could not be read, and otherwise kExitFine.
int forEachProcess(const trace::JobTraces& job, const std::function<void(const trace::ProcessTrace&)>& visit);

// As the function of that name in cli/output.h, for all of the job's traces.
void checkOutputPath(const std::string& path, const std::string& what, const trace::JobTraces& input);
// The same for all that a launch reads.
void checkOutputPath(const std::string& path, const std::string& what, const harness::LaunchPlan& plan);

// Creates the folder for a job's new traces. Throws Error if it has traces already, since those would count
// as part of the new job. `input` is the folder that is being read.
void prepareJobFolder(const std::string& folder, const trace::JobTraces& input);

}  // namespace hsareplay::cli
