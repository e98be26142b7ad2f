// Puts what went wrong into the trace's own terms: its threads, its event numbers and its calls.
#pragma once

#include "diagnosis/report.h"
#include "replay/play/replay_session.h"

namespace hsareplay::replay {

protocol::Divergence describeMismatch(const trace::TraceSource& source, const Mismatch& mismatch);

// The runtime's snapshot, in which the players stand for the recorded threads. Those that only wait for their
// turn are left out.
protocol::HangSnapshot recordedSnapshot(const trace::TraceSource& source, ReplaySession& session,
                                        const std::vector<const Step*>& blocked);

}  // namespace hsareplay::replay
