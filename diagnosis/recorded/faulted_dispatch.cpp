#include "diagnosis/recorded/faulted_dispatch.h"

#include <utility>

namespace hsareplay::diagnosis {
namespace {

const trace::TracedPacket* oldestRunningOn(const trace::TracedQueue& queue, Word readIndex) {
  const trace::TracedPacket* oldest = nullptr;
  for (const trace::TracedPacket& packet : queue.packets) {
    if (packet.position >= readIndex) break;
    // A device may advance its read index past a barrier that it is still waiting at.
    const bool hasStarted = packet.aql.isDispatch() || packet.position + 1 < readIndex || packet.isComplete;
    if (packet.aql.hasBarrierBit() && hasStarted) oldest = nullptr;
    if (oldest == nullptr && packet.aql.isDispatch() && !packet.isComplete) oldest = &packet;
  }
  return oldest;
}

}  // namespace

std::optional<FaultedDispatch> inferFaultedDispatch(const RecordedState& state,
                                                    const fb::DeviceError& error) {
  std::optional<FaultedDispatch> best;
  std::pair<bool, trace::EventId> bestRank{};
  for (const auto& [handle, queue] : state.objects.queues()) {
    if (error.status() != 0 ? handle != error.queue() : queue.agent != error.agent()) continue;
    const Word readIndex = state.readIndexOf(queue);
    const trace::TracedPacket* running = oldestRunningOn(queue, readIndex);
    if (running == nullptr) continue;
    const trace::TracedPacket& last = queue.packets.back();
    const bool holdsUpOthers = last.position >= readIndex || last.completion;
    const std::pair rank(running->aql.completion() != 0 || holdsUpOthers, running->event);
    if (best && rank < bestRank) continue;
    best = {handle, *running};
    bestRank = rank;
  }
  return best;
}

}  // namespace hsareplay::diagnosis
