// The head of a hang's report: its cause in one sentence, the steps from there to the stuck thread, and what
// to try.
#pragma once

#include "diagnosis/graph/finding.h"

namespace hsareplay::diagnosis {

Brief briefOfHang(const protocol::HangSnapshot& snapshot, const SnapshotIndex& index, const Wording& words,
                  const WaitGraph& graph, const Finding& finding);

}  // namespace hsareplay::diagnosis
