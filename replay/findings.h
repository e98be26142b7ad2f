// Puts what went wrong into the trace's own terms: its event numbers, and its names for signals and queues.
#pragma once

#include "replay/play/stage.h"
#include "replay/report.h"

namespace hsareplay::replay {

Divergence describeMismatch(const trace::TraceSource& source, const Mismatch& mismatch);

// Who waits for whom, from the blocked threads down to what nothing will ever change.
std::vector<Wait> describeWaits(const trace::TraceSource& source, Stage& stage,
                                const std::vector<const Step*>& blocked);

}  // namespace hsareplay::replay
