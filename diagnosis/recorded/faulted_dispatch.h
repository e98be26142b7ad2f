// Which dispatch a recorded memory fault or queue error came from.
//
// ROCr names only the GPU or the queue, so this is inferred from the samples that precede the error. On each
// queue it is the oldest dispatch that had been launched and is not proved complete. Of several queues, one
// that was certainly still at work comes first, and otherwise the latest dispatch.
#pragma once

#include <optional>

#include "diagnosis/recorded/recorded_state.h"

namespace hsareplay::diagnosis {

struct FaultedDispatch {
  Word queue = 0;
  trace::TracedPacket packet;
};

std::optional<FaultedDispatch> inferFaultedDispatch(const RecordedState& state, const fb::DeviceError& error);

}  // namespace hsareplay::diagnosis
