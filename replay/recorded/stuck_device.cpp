#include "replay/recorded/stuck_device.h"

#include <deque>
#include <set>

#include "trace/aql.h"
#include "trace/pointees.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

// Of one signal. Far more than a queue's worth of packets that count it down.
constexpr std::size_t kMaxProducers = std::size_t{1} << 18;

// Packets kept beyond a ring's size, for those that are still running after their slot has been reused.
constexpr std::size_t kRunningPackets = 64;

std::vector<Word> signalsIn(const Function& function, Bytes inputs, std::string_view parameter) {
  const Bytes array = Pointees::inputs(function, inputs)[function.indexOf(parameter)];
  std::vector<Word> signals(array.size() / sizeof(Word));
  for (std::size_t i = 0; i < signals.size(); ++i) signals[i] = elementOf(array, Type::Signal, i);
  return signals;
}

class Inference {
 public:
  void observe(const NestedEvent& nested) {
    const Event& event = nested.event;
    if (event.kind == Kind::Packet) {
      observePacket(event, nested.id);
    } else if (event.kind == Kind::SignalSample) {
      signals_[event.words[0]].value = asSigned(event.words[1]);
    } else if (event.kind == Kind::QueueSample) {
      queues_[event.words[0]].read = event.words[1];
    } else if (const auto* queue = factOf<fb::QueueInfo>(event)) {
      queues_[queue->queue()].size = queue->size();
    } else if (event.kind == Kind::Return && nested.entry != nullptr &&
               describe(event.function).succeeded(resultOf(event))) {
      observeCall(*nested.entry, event.data);
    }
  }

  Holds explain(const std::vector<CallInFlight>& inFlight) && {
    for (const CallInFlight& open : inFlight) {
      const Function& function = describe(open.call.function);
      const bool onGroup = function.arity > 0 && function.storage[0].type == Type::SignalGroup;
      for (const Word signal : onGroup ? groups_[open.call.args[0]] : signalsAwaitedBy(open.call))
        need(signal);
      if (function.role == Role::LoadReadIndex) explainQueue(queues_[open.call.args[0]], ~Word{0});
    }
    while (!needed_.empty()) {
      const Signal& signal = signals_[needed_.back()];
      needed_.pop_back();
      for (const Producer& producer : unfinishedOf(signal)) explainProducer(producer);
    }
    return std::move(holds_);
  }

 private:
  struct Producer {
    EventId event{};
    Word queue = 0;  // 0 for a copy.
    Word index = 0;
    std::vector<Word> dependencies{};
  };
  struct Signal {
    std::int64_t value = 0;  // As the sampler last saw it, which a sweep without a sample confirms.
    std::deque<Producer> producers;
  };
  struct Packet {
    EventId event;
    Word index;
    AqlPacket aql;
  };
  struct Queue {
    Word size = 0;
    Word read = 0;
    std::deque<Packet> packets;
  };

  void addProducer(Word signal, Producer producer) {
    if (signal == 0) return;
    std::deque<Producer>& producers = signals_[signal].producers;
    producers.push_back(std::move(producer));
    if (producers.size() > kMaxProducers) producers.pop_front();
  }

  void observePacket(const Event& event, EventId id) {
    Queue& queue = queues_[event.words[0]];
    queue.packets.push_back({id, event.words[1], AqlPacket::of(event)});
    addProducer(queue.packets.back().aql.completion(), {id, event.words[0], event.words[1]});
    if (queue.packets.size() > queue.size + kRunningPackets) queue.packets.pop_front();
  }

  void observeCall(const OpenCall& call, Bytes outputs) {
    const Function& function = describe(call.function);
    const auto created = [&] {
      return elementOf(Pointees::outputs(function, outputs)[function.arity - 1], Type::U64);
    };
    if (function.role == Role::Copy) {
      addProducer(call.args[function.indexOf("completion_signal")],
                  {.event = call.id, .dependencies = signalsIn(function, call.inputs, "dep_signals")});
    } else if (function.role == Role::Store) {
      if (const auto signal = signals_.find(call.args[0]); signal != signals_.end())
        signal->second.producers.clear();
    } else if (call.function == FunctionId::hsa_signal_create ||
               call.function == FunctionId::hsa_amd_signal_create) {
      signals_[created()] = {asSigned(call.args[0]), {}};
    } else if (call.function == FunctionId::hsa_signal_group_create) {
      groups_[created()] = signalsIn(function, call.inputs, "signals");
    } else if (call.function == FunctionId::hsa_signal_destroy) {
      signals_.erase(call.args[0]);
    } else if (call.function == FunctionId::hsa_queue_destroy) {
      queues_.erase(call.args[0]);
    }
  }

  // Signals count down to 0, and work mostly completes in order: a value of n leaves the last n.
  static std::vector<Producer> unfinishedOf(const Signal& signal) {
    const auto count = std::clamp<std::int64_t>(signal.value, 0, std::ssize(signal.producers));
    return {signal.producers.end() - count, signal.producers.end()};
  }

  void need(Word signal) {
    if (signal != 0 && visited_.insert(signal).second) needed_.push_back(signal);
  }

  void explainProducer(const Producer& producer) {
    if (producer.queue != 0) {
      Queue& queue = queues_[producer.queue];
      if (queue.packets.empty() || producer.index < queue.packets.front().index) {
        holds_.byEvent[producer.event] = true;
      } else {
        explainQueue(queue, producer.index);
      }
      return;
    }
    const auto unmet =
        std::ranges::find_if(producer.dependencies, [&](Word signal) { return signals_[signal].value != 0; });
    if (unmet != producer.dependencies.end()) {
      need(*unmet);
    } else {
      holds_.byEvent[producer.event] = true;
    }
  }

  bool isProvedComplete(const Packet& packet) {
    if (packet.aql.completion() == 0) return false;
    const Signal& signal = signals_[packet.aql.completion()];
    const auto count = std::clamp<std::int64_t>(signal.value, 0, std::ssize(signal.producers));
    return count == 0 || packet.event < (signal.producers.end() - count)->event;
  }

  // Why the packet at `target` has not completed.
  void explainQueue(const Queue& queue, Word target) {
    // Every packet beyond the read index is stuck for the same reason.
    if (!explained_.insert({&queue, std::min(target, queue.read + 1)}).second) return;
    const Packet* suspect = nullptr;
    const Packet* head = nullptr;
    for (const Packet& packet : queue.packets) {
      if (packet.index > std::min(target, queue.read)) break;
      // A device may advance its read index past a barrier that it is still waiting at.
      const bool atFront = packet.index + 1 >= queue.read;
      if (atFront && !isProvedComplete(packet) &&
          !packet.aql.isReleased([&](Word signal) { return signals_[signal].value; })) {
        std::vector<std::int64_t>& values = holds_.shutBarriers[packet.event] = {};
        for (const Word signal : packet.aql.dependencies()) {
          values.push_back(signals_[signal].value);
          need(signal);
        }
        return;
      }
      // Launching a packet with the barrier bit proves that all before it completed.
      if (packet.aql.hasBarrierBit() && packet.index < queue.read &&
          (packet.index != target || packet.aql.isDispatch()))
        suspect = nullptr;
      if (packet.index == target && packet.index < queue.read && packet.aql.isDispatch()) suspect = &packet;
      if (suspect == nullptr && packet.aql.isDispatch() && !isProvedComplete(packet)) suspect = &packet;
      head = &packet;
    }
    // A kernel that is still running stops the queue only at a packet with the barrier bit.
    const bool headIsFree = head != nullptr && head->index == queue.read && !head->aql.hasBarrierBit();
    if (suspect == nullptr || headIsFree) suspect = head;
    if (suspect != nullptr && (target != ~Word{0} || head->index == queue.read))
      holds_.byEvent[suspect->event] = suspect->index < queue.read;
  }

  std::unordered_map<Word, Signal> signals_;
  std::unordered_map<Word, Queue> queues_;
  std::unordered_map<Word, std::vector<Word>> groups_;
  std::set<Word> visited_;
  std::vector<Word> needed_;
  std::set<std::pair<const Queue*, Word>> explained_;
  Holds holds_;
};

}  // namespace

std::vector<Word> signalsAwaitedBy(const OpenCall& call) {
  const Function& function = describe(call.function);
  if (function.role == Role::Load || function.role == Role::Wait) return {call.args[0]};
  if (call.function == FunctionId::hsa_amd_signal_wait_any)
    return signalsIn(function, call.inputs, "signals");
  return {};
}

Holds inferHolds(const TraceSource& source, const Summary& summary) {
  TraceReader reader(source);
  CallStacks events(reader);
  Inference inference;
  while (const std::optional<NestedEvent> nested = events.next()) inference.observe(*nested);
  return std::move(inference).explain(summary.inFlight);
}

}  // namespace hsareplay::replay
