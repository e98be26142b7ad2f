// Which process of a job runs next: by the seed, or by a list of decisions.
//
// Processes can only race where they touch something that they share, so a switch is likely there. Elsewhere,
// turns start short and grow, because passing the turn to another process costs as much as a hundred HSA
// calls.
#pragma once

#include "mock_hsa/scheduler/decider.h"
#include "mock_hsa/scheduler/job/job.h"

namespace hsareplay::mock {

// `now` and `staleAfter` are as for Job::canRun. Null if this process is to go on.
Member* switchProcess(const Job& job, Decider& decider, Nanoseconds now, Nanoseconds staleAfter,
                      bool isSharing);
// For a process that has nothing to do. Null if no other has.
Member* pickNextProcess(const Job& job, Decider& decider, Nanoseconds now, Nanoseconds staleAfter);

}  // namespace hsareplay::mock
