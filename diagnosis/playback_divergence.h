// The report on a live program that departs from its recording.
#pragma once

#include "diagnosis/process_view.h"
#include "diagnosis/report.h"

namespace hsareplay::diagnosis {

// Gives a report whose divergence is one of playback its brief and its source lines. It reads the recorded
// line from the divergence's trace. `live` and `snapshot` may be null.
void explainPlaybackDivergence(Report& report, const ProcessView* live,
                               const protocol::HangSnapshot* snapshot);

}  // namespace hsareplay::diagnosis
