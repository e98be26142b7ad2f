// Puts what went wrong into the trace's own terms: its threads, its event numbers and its calls.
#pragma once

#include "replay/play/stage.h"
#include "replay/report.h"

namespace hsareplay::replay {

Divergence describeMismatch(const trace::TraceSource& source, const Mismatch& mismatch);

// The runtime's scene, in which the players stand for the recorded threads. Those that only wait for their
// turn are left out.
trace::Scene recordedScene(const trace::TraceSource& source, Stage& stage,
                           const std::vector<const Step*>& blocked);

}  // namespace hsareplay::replay
