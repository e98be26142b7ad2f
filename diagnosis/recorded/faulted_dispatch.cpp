#include "diagnosis/recorded/faulted_dispatch.h"

#include <utility>

namespace hsareplay::diagnosis {
namespace {

const RecordedState::Packet* oldestRunningOn(const RecordedState& state, const RecordedState::Queue& queue) {
  const RecordedState::Packet* oldest = nullptr;
  for (const RecordedState::Packet& packet : queue.packets) {
    if (packet.position >= queue.read) break;
    // A device may advance its read index past a barrier that it is still waiting at.
    const bool hasStarted =
        packet.aql.isDispatch() || packet.position + 1 < queue.read || state.isProvedComplete(packet);
    if (packet.aql.hasBarrierBit() && hasStarted) oldest = nullptr;
    if (oldest == nullptr && packet.aql.isDispatch() && !state.isProvedComplete(packet)) oldest = &packet;
  }
  return oldest;
}

}  // namespace

std::optional<FaultedDispatch> inferFaultedDispatch(const RecordedState& state,
                                                    const fb::DeviceError& error) {
  std::optional<FaultedDispatch> best;
  std::pair<bool, trace::EventId> bestRank{};
  for (const auto& [handle, queue] : state.queues) {
    if (error.status() != 0 ? handle != error.queue() : queue.agent != error.agent()) continue;
    const RecordedState::Packet* running = oldestRunningOn(state, queue);
    if (running == nullptr) continue;
    const RecordedState::Packet& last = queue.packets.back();
    const bool holdsUpOthers =
        last.position >= queue.read || (last.aql.completion() != 0 && !state.isProvedComplete(last));
    const std::pair rank(running->aql.completion() != 0 || holdsUpOthers, running->event);
    if (best && rank < bestRank) continue;
    best = {handle, *running};
    bestRank = rank;
  }
  return best;
}

}  // namespace hsareplay::diagnosis
