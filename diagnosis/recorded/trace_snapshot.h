// Describes the end of a trace as a snapshot, for the diagnosis that live runs get.
#pragma once

#include "diagnosis/live_process.h"
#include "diagnosis/recorded/recorded_state.h"

namespace hsareplay::diagnosis {

// If the process is still there, `live` gives its threads in place of the trace's stacks.
protocol::HangSnapshot snapshotOf(const RecordedState& state, const trace::Summary& summary,
                                  const LiveProcess* live);

}  // namespace hsareplay::diagnosis
