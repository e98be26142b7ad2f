// Replays the processes of a job together: one process for each trace, as children of a parent that only
// starts them and waits.
//
// A large job runs in batches, one after another. Only processes of one host can share memory or signals, so
// those of a host that do stay in one batch.
#pragma once

#include "harness/supervision/supervisor.h"
#include "trace/format/job_traces.h"

namespace hsareplay::harness {

// Adds the job to `replay`, which is that of `supervised`. Throws Error if too many processes must run at a
// time.
void addJob(Supervised& supervised, protocol::Launch::Replay& replay, const trace::JobTraces& job);

// The parent's work. Returns its exit status. Throws Error.
int runReplayedJob(const protocol::RunFile& run, const protocol::Launch::Replay& replay);

}  // namespace hsareplay::harness
