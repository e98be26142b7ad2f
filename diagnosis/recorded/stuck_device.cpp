#include "diagnosis/recorded/stuck_device.h"

#include <set>

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

class Inference {
 public:
  explicit Inference(const RecordedState& state) : state_(state) {}

  Holds explain(const std::vector<CallInFlight>& inFlight) && {
    for (const CallInFlight& open : inFlight) {
      for (const protocol::HangSnapshot::Awaited& awaited : state_.awaitedBy(open.call)) need(awaited.signal);
      const auto queue = state_.queues.find(open.call.args[0]);
      if (describe(open.call.function).role == Role::LoadReadIndex && queue != state_.queues.end())
        explainQueue(queue->second, ~Word{0});
    }
    for (const auto& [number, armed] : state_.handlers) {
      const protocol::HangSnapshot::Awaited& awaited = armed.handler.awaited;
      const RecordedState::Signal* signal = state_.signal(awaited.signal);
      if (signal != nullptr && !holds(awaited.condition, signal->value, awaited.operand))
        need(awaited.signal);
    }
    while (!needed_.empty()) {
      const RecordedState::Signal& signal = *needed_.back();
      needed_.pop_back();
      for (auto producer = signal.producers.end() - signal.unfinished(); producer != signal.producers.end();
           ++producer)
        explainProducer(*producer);
      if (signal.replacedIn && signal.value > 0) need(signal.replacedIn->second.aql.completion());
    }
    return std::move(holds_);
  }

 private:
  using Packet = RecordedState::Packet;
  using Producer = RecordedState::Producer;
  using Queue = RecordedState::Queue;

  void need(Word handle) {
    const RecordedState::Signal* signal = state_.signal(handle);
    if (signal != nullptr && visited_.insert(handle).second) needed_.push_back(signal);
  }

  void explainProducer(const Producer& producer) {
    if (producer.isUnseen) return;
    if (producer.queue == 0) {
      const std::vector<Word> blockers = state_.blockersOf(producer);
      for (const Word signal : blockers) need(signal);
      if (blockers.empty()) holds_.byEvent[producer.event] = true;
      return;
    }
    const auto queue = state_.queues.find(producer.queue);
    if (queue == state_.queues.end() || queue->second.packets.empty() ||
        producer.position < queue->second.packets.front().position) {
      holds_.byEvent[producer.event] = true;
    } else {
      explainQueue(queue->second, producer.position);
    }
  }

  // The packet may well have completed, and the tool not have passed that on.
  bool keepsShut(const Packet& packet) {
    if (state_.isProvedComplete(packet) || state_.blockersOf(packet).empty()) return false;
    std::vector<std::int64_t> values;
    for (const Word handle : packet.aql.dependencies()) {
      values.push_back(state_.signal(handle) != nullptr ? state_.signal(handle)->value : 0);
      need(handle);
    }
    holds_.shutBarriers[packet.original.value_or(packet.event)] = holds_.shutBarriers[packet.event] = values;
    return true;
  }

  // Why the packet at `target` has not completed.
  void explainQueue(const Queue& queue, Word target) {
    // Every packet beyond the read index is stuck for the same reason.
    if (!explained_.insert({&queue, std::min(target, queue.read + 1)}).second) return;
    const Packet* suspect = nullptr;
    const Packet* head = nullptr;
    for (const Packet& packet : queue.packets) {
      if (packet.position > std::min(target, queue.read)) break;
      // A device may advance its read index past a barrier that it is still waiting at.
      if (packet.position + 1 >= queue.read && keepsShut(packet)) return;
      // Launching a packet with the barrier bit proves that all before it completed.
      if (packet.aql.hasBarrierBit() && packet.position < queue.read &&
          (packet.position != target || packet.aql.isDispatch()))
        suspect = nullptr;
      if (packet.position == target && packet.position < queue.read && packet.aql.isDispatch())
        suspect = &packet;
      if (suspect == nullptr && packet.aql.isDispatch() && !state_.isProvedComplete(packet))
        suspect = &packet;
      head = &packet;
    }
    // A kernel that is still running stops the queue only at a packet with the barrier bit.
    const bool headIsFree = head != nullptr && head->position == queue.read && !head->aql.hasBarrierBit();
    if (suspect == nullptr || headIsFree) suspect = head;
    if (suspect != nullptr && (target != ~Word{0} || head->position == queue.read))
      holds_.byEvent[suspect->original.value_or(suspect->event)] = holds_.byEvent[suspect->event] =
          suspect->position < queue.read;
  }

  const RecordedState& state_;
  std::set<Word> visited_;
  std::vector<const RecordedState::Signal*> needed_;
  std::set<std::pair<const Queue*, Word>> explained_;
  Holds holds_;
};

}  // namespace

Holds inferHolds(const RecordedState& state, const Summary& summary) {
  return Inference(state).explain(summary.inFlight);
}

}  // namespace hsareplay::diagnosis
