// Orders the calls that overlapped on one signal or write index.
//
// A trace says when a call began and ended, not when in between it took effect. Its result usually does: a
// reservation returns its index, an exchange the value before it, a wait the value that it saw. So each
// access is placed, by its end at the latest, in an order in which a model of the value agrees with every
// result. The device appears in the model as completions that may have happened at any time since they were
// submitted. In replay a write then waits for all accesses placed before it, and a read for the last write.
//
// The choice is greedy. A wrong one stalls the replay, which then drops that constraint.
#pragma once

#include "replay/plan/step.h"

namespace hsareplay::replay {

// `step.access` is filled in.
void beginAccess(Step& step);
void endAccess(Step& step);

// Whether the placed access changes the value, by its own write or by a value that replay supplies.
bool takesTurnAlone(const Access& access);

// A packet or a copy will decrement the signal.
void expectCompletion(Object& signal);

}  // namespace hsareplay::replay
