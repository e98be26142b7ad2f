// Which work has completed, where several packets or copies share a signal that has dropped only part of the
// way. The queues' fronts and the barriers that are shut mostly tell.
#pragma once

#include <map>

#include "trace/state/trace_state.h"

namespace hsareplay::diagnosis {

class RecordedState;

// By a signal's handle: a packet that was given a decrement, though other work had as good a claim to it.
using DoubtfulCompletions = std::map<Word, trace::Producer>;

// Marks that work complete in the state.
DoubtfulCompletions attributeDecrements(RecordedState& state);

}  // namespace hsareplay::diagnosis
