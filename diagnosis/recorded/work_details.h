// What a trace tells of its unfinished work beyond each one's state: the rivals of held kernels, the copies
// that are behind others, and the values that work waits for or would write.
#pragma once

#include "diagnosis/recorded/stuck_device.h"

namespace hsareplay::diagnosis {

// `work` has the queues' packets and the copies.
void addWorkDetails(std::vector<protocol::HangSnapshot::Work>& work, const RecordedState& state,
                    const Holds& holds);

}  // namespace hsareplay::diagnosis
