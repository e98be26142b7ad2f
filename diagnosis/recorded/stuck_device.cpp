#include "diagnosis/recorded/stuck_device.h"

#include <set>

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

class Inference {
 public:
  explicit Inference(const RecordedState& state) : state_(state), objects_(state.objects) {}

  Holds explain(const std::vector<CallInFlight>& inFlight) && {
    for (const CallInFlight& open : inFlight) {
      for (const protocol::HangSnapshot::Awaited& awaited : state_.awaitedBy(open.call)) need(awaited.signal);
      const TracedQueue* queue = objects_.queue(open.call.args[0]);
      if (describe(open.call.function).role == Role::LoadReadIndex && queue != nullptr)
        explainQueue(*queue, ~Word{0});
    }
    for (const auto& [number, handler] : objects_.handlers()) {
      const auto& [handle, condition, operand] = handler.awaited;
      const TracedSignal* signal = objects_.signal(handle);
      if (handler.reachesRuntime && signal != nullptr && !holds(condition, signal->sampled(), operand))
        need(handle);
    }
    // A host that is in no call may be watching memory that any of its work would write.
    if (inFlight.empty()) {
      for (const auto& [handle, signal] : objects_.signals()) need(handle);
      for (const auto& [handle, queue] : objects_.queues()) explainQueue(queue, ~Word{0});
    }
    while (!needed_.empty()) {
      const TracedSignal& signal = *needed_.back();
      needed_.pop_back();
      for (const Producer& producer : signal.producers) explainProducer(producer);
    }
    return std::move(holds_);
  }

 private:
  void need(Word handle) {
    const TracedSignal* signal = objects_.signal(handle);
    if (signal != nullptr && visited_.insert(handle).second) needed_.push_back(signal);
  }

  void explainProducer(const Producer& producer) {
    if (const Submission* owed = objects_.submissionOwedBy(producer); owed != nullptr && owed->forwarded)
      need(owed->forwarded->aql.completion());
    if (!producer.device) return;
    if (const TracedQueue* queue = objects_.queue(producer.queue))
      return explainQueue(*queue, *producer.device);
    const auto copy = objects_.copies().find(CopyId{*producer.device});
    if (copy == objects_.copies().end() || !copy->second.ordinal) return;
    const std::vector<Word> blockers = state_.blockersOf(copy->second);
    for (const Word signal : blockers) need(signal);
    if (blockers.empty())
      holds_.byEvent[EventId{producer.submitted.value_or(*producer.device)}] =
          holds_.byEvent[copy->second.event] = true;
  }

  // Whether the packet is a barrier that has stayed shut. If so, its dependencies are explained next.
  bool keepsShut(const TracedPacket& packet) {
    if (packet.isComplete || state_.blockersOf(packet).empty()) return false;
    std::vector<std::int64_t> values;
    for (const Word handle : packet.aql.dependencies()) {
      values.push_back(objects_.signal(handle) != nullptr ? objects_.signal(handle)->sampled() : 0);
      need(handle);
    }
    holds_.shutBarriers[packet.original.value_or(packet.event)] = holds_.shutBarriers[packet.event] = values;
    return true;
  }

  // Why the packet at `target` has not completed.
  void explainQueue(const TracedQueue& queue, Word target) {
    const auto [known, isNew] = readIndices_.try_emplace(queue.id);
    if (isNew) known->second = state_.readIndexOf(queue);
    const Word read = known->second;
    // The device has done all that it was told of.
    if (const Word unrung = queue.firstUnrung(); target >= unrung && read >= unrung) return;
    // Every packet beyond the read index is stuck for the same reason.
    if (!explained_.insert({queue.id, std::min(target, read + 1)}).second) return;
    const TracedPacket* suspect = nullptr;
    const TracedPacket* head = nullptr;
    for (const TracedPacket& packet : queue.packets) {
      if (packet.position > std::min(target, read)) break;
      // A device may advance its read index past a barrier that it is still waiting at.
      if (packet.position + 1 >= read && keepsShut(packet)) return;
      // If the device has got past a packet with the barrier bit, no earlier kernel holds the queue up.
      if (packet.aql.hasBarrierBit() && packet.position < read &&
          (packet.position != target || packet.aql.isDispatch()))
        suspect = nullptr;
      if (packet.position == target && packet.position < read && packet.aql.isDispatch()) suspect = &packet;
      if (suspect == nullptr && packet.aql.isDispatch() && !packet.isComplete) suspect = &packet;
      head = &packet;
    }
    // A kernel that is still running stops the queue only at a packet with the barrier bit.
    const bool headIsFree = head != nullptr && head->position == read && !head->aql.hasBarrierBit();
    if (suspect == nullptr || headIsFree) suspect = head;
    if (suspect != nullptr && (target != ~Word{0} || head->position == read))
      holds_.byEvent[suspect->original.value_or(suspect->event)] = holds_.byEvent[suspect->event] =
          suspect->position < read;
  }

  const RecordedState& state_;
  const TraceState& objects_;
  std::set<Word> visited_;
  std::vector<const TracedSignal*> needed_;
  std::map<QueueId, Word> readIndices_;
  std::set<std::pair<QueueId, Word>> explained_;
  Holds holds_;
};

const TracedPacket* oldestRunningOn(const TracedQueue& queue, Word readIndex) {
  const TracedPacket* oldest = nullptr;
  for (const TracedPacket& packet : queue.packets) {
    if (packet.position >= readIndex) break;
    // A device may advance its read index past a barrier that it is still waiting at.
    const bool hasStarted = packet.aql.isDispatch() || packet.position + 1 < readIndex || packet.isComplete;
    if (packet.aql.hasBarrierBit() && hasStarted) oldest = nullptr;
    if (oldest == nullptr && packet.aql.isDispatch() && !packet.isComplete) oldest = &packet;
  }
  return oldest;
}

}  // namespace

Holds inferHolds(const RecordedState& state, const Summary& summary) {
  return Inference(state).explain(summary.inFlight);
}

std::optional<FaultedDispatch> inferFaultedDispatch(const RecordedState& state,
                                                    const fb::DeviceError& error) {
  std::optional<FaultedDispatch> best;
  std::pair<bool, EventId> bestRank{};
  for (const auto& [handle, queue] : state.objects.queues()) {
    if (error.status() != 0 ? handle != error.queue() : queue.agent != error.agent()) continue;
    const Word readIndex = state.readIndexOf(queue);
    const TracedPacket* running = oldestRunningOn(queue, readIndex);
    if (running == nullptr) continue;
    const TracedPacket& last = queue.packets.back();
    const bool holdsUpOthers = last.position >= readIndex || last.completion;
    const std::pair rank(running->aql.completion() != 0 || holdsUpOthers, running->event);
    if (best && rank < bestRank) continue;
    best = {handle, *running};
    bestRank = rank;
  }
  return best;
}

}  // namespace hsareplay::diagnosis
