// A trace whose front is cut off has queues whose indices start in the middle, and a live queue's start at 0.
#pragma once

#include "replay/plan/step.h"

namespace hsareplay::replay {

// 0 for an unknown queue.
Word firstIndexOf(Word queue, const trace::TraceState& state);

// Moves the queue indices of a step, whose outcome is known, down by their queue's first index.
void rebaseIndices(Step& step, const trace::TraceState& state);

}  // namespace hsareplay::replay
