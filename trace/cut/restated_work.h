// Events that bring about a state's signal values, handlers, queue indices and unfinished work.
#pragma once

#include "trace/format/kept_event.h"
#include "trace/state/trace_state.h"

namespace hsareplay::trace {

// For objects that have just been created again. All the events are thread 0's.
void restateWork(const TraceState& state, const EventSink& sink);

// The index of the first packet that restateWork() gives. A queue that has been used always gets one, so that
// a doorbell for an earlier packet can be taken as the doorbell for that one.
Word firstRestatedIndex(const TracedQueue& queue);

}  // namespace hsareplay::trace
