// Learns the state of a running thread in a free run, by interrupting it with SIGURG.
#pragma once

#include "mock_hsa/scheduler/stalls/thread_state.h"

namespace hsareplay::mock {

// Asks the thread for its state. Does nothing if the program has a use of its own for the signal.
void requestSpinSample(std::int32_t tid, const Clocks& clocks);
// The answer to the latest request. Nothing if the thread has not given one.
std::optional<Word> takeSpinSample(std::int32_t tid);

}  // namespace hsareplay::mock
