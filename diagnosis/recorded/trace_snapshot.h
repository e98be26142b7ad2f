// The end of a trace as a snapshot, for the diagnosis that live runs get.
#pragma once

#include "diagnosis/recorded/stuck_device.h"

namespace hsareplay::diagnosis {

// The threads that are inside a call or a callback, or that keep polling. The one that got stuck first is
// first.
std::vector<protocol::HangSnapshot::Thread> stuckThreads(const RecordedState& state,
                                                         const trace::Summary& summary);

// `liveThreads` is what the system says of the process's threads, if the process is still there.
protocol::HangSnapshot snapshotAtEnd(const RecordedState& state, const trace::Summary& summary,
                                     const std::vector<HostThread>& liveThreads);

}  // namespace hsareplay::diagnosis
