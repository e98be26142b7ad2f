#include "diagnosis/recorded/stuck_device.h"

#include <fmt/core.h>

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

constexpr Word kWholeQueue = ~Word{0};

class Inference {
 public:
  explicit Inference(const RecordedState& state) : state_(state), objects_(state.objects) {}

  Holds explain(const std::vector<CallInFlight>& inFlight) && {
    for (const CallInFlight& open : inFlight) {
      for (const protocol::HangSnapshot::Awaited& awaited : state_.awaitedBy(open.call)) need(awaited.signal);
      const TracedQueue* queue = objects_.queue(open.call.args[0]);
      if (describe(open.call.function).role == Role::LoadReadIndex && queue != nullptr)
        explainQueue(*queue, kWholeQueue);
    }
    for (const auto& [number, handler] : objects_.handlers()) {
      const auto& [handle, condition, operand] = handler.awaited;
      const TracedSignal* signal = objects_.signal(handle);
      if (handler.reachesRuntime && signal != nullptr && !holds(condition, signal->sampled(), operand))
        need(handle);
    }
    // A host that is in no call may be watching memory that any of its work would write.
    if (std::ranges::all_of(inFlight, &CallInFlight::isIdle)) {
      for (const auto& [handle, signal] : objects_.signals()) need(handle);
      for (const auto& [handle, queue] : objects_.queues()) explainQueue(queue, ~Word{0});
    }
    explainNeededSignals();
    if (awaitsValue_) explainWriters();
    explainNeededSignals();
    return std::move(holds_);
  }

 private:
  struct Extent {
    QueueFront front;
    Word stop = 0;  // The first packet after the head that has the barrier bit.
  };

  void explainNeededSignals() {
    while (!needed_.empty()) {
      const TracedSignal& signal = *needed_.back();
      needed_.pop_back();
      awaitsValue_ = awaitsValue_ || signal.isExposed || signal.isShared;
      for (const Producer& producer : signal.producers) explainProducer(producer);
    }
  }

  // Why the kernels and copies that could write an awaited value have not run.
  void explainWriters() {
    for (const auto& [handle, queue] : objects_.queues()) {
      for (const TracedPacket& packet : queue.packets) {
        if (isKernel(packet, kStreamWriteKernel) && !packet.isComplete &&
            packet.position >= extentOf(queue).front.position)
          explainQueue(queue, packet.position);
      }
    }
    for (const auto& [id, copy] : objects_.copies()) {
      if (copy.ordinal && copy.completion)
        std::ranges::for_each(state_.blockersOf(copy), [&](Word one) { need(one); });
    }
  }

  bool isKernel(const TracedPacket& packet, std::string_view name) const {
    const std::string* kernel = objects_.kernelOf(packet.aql);
    return kernel != nullptr && *kernel == name;
  }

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
    if (!blockers.empty()) return;
    holds_.byEvent[EventId{producer.submitted.value_or(*producer.device)}] = true;
    holds_.byEvent[copy->second.event] = true;
    if (const TracedCopy* before = state_.blockedCopyBefore(copy->second)) {
      for (const Word signal : state_.blockersOf(*before)) need(signal);
    }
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

  // A device may take a barrier that it is still waiting at. But a dependency may also have been given a new
  // value since the barrier opened.
  bool mayStillWait(const TracedPacket& taken) const {
    return taken.completion || std::ranges::any_of(state_.blockersOf(taken), [&](Word handle) {
             const TracedSignal* signal = objects_.signal(handle);
             return !signal->isExposed && !signal->isShared && signal->written < taken.event;
           });
  }

  const Extent& extentOf(const TracedQueue& queue) {
    const auto [known, isNew] = extents_.try_emplace(queue.id);
    Extent& extent = known->second;
    if (!isNew) return extent;
    extent = {frontOf(state_, queue), queue.nextPosition};
    const TracedPacket* head = suspectsIn(queue, extent.front, kWholeQueue, Standstill::Hang).head;
    const auto stop = std::ranges::find_if(queue.packets, [&](const TracedPacket& packet) {
      return head != nullptr && packet.position > head->position && packet.aql.hasBarrierBit();
    });
    if (stop != queue.packets.end()) extent.stop = stop->position;
    return extent;
  }

  // Whether a kernel waits for a value that is known not to be there. Only signals' values are sampled.
  bool awaitsAbsentValue(const TracedQueue& queue, const TracedPacket& packet) const {
    const std::optional<StreamArguments> arguments = state_.streamArguments.of(queue, packet.label);
    if (!arguments || !isKernel(packet, kStreamWaitKernel)) return false;
    const ValueWait wait = ValueWait::of(*arguments);
    const TracedSignal* signal = objects_.signal(wait.address - valueAddressOf(0));
    return signal != nullptr && !wait.accepts(asWord(signal->sampled()));
  }

  void hold(const TracedQueue& queue, const TracedPacket& packet) {
    holds_.byEvent[packet.original.value_or(packet.event)] = holds_.byEvent[packet.event] =
        packet.position < extentOf(queue).front.position;
    awaitsValue_ = awaitsValue_ || isKernel(packet, kStreamWaitKernel);
    // The packet that was given a decrement of this one's signal may be the unfinished one.
    const Word signal = packet.label.rewritten ? packet.label.originalCompletion : packet.aql.completion();
    const auto doubtful = state_.doubtfulCompletions.find(signal);
    if (doubtful == state_.doubtfulCompletions.end()) return;
    const Producer& other = doubtful->second;
    const TracedQueue* otherQueue = objects_.queue(other.queue);
    if (const TracedPacket* rival =
            otherQueue != nullptr && other.device ? otherQueue->packetAt(*other.device) : nullptr)
      noteRival(queue, packet, {other.queue, *rival});
  }

  void noteRival(const TracedQueue& queue, const TracedPacket& held, const Holds::Rival& rival) {
    if (holds_.rivals.try_emplace(held.event, rival).second && rival.queue == queue.handle)
      holds_.rivalPackets.insert({rival.packet.event, rival.packet.original.value_or(rival.packet.event)});
  }

  // Why the packet at `target` has not completed.
  void explainQueue(const TracedQueue& queue, Word target) {
    const auto& [front, stop] = extentOf(queue);
    // The device has done all that it was told of.
    if (const Word unrung = queue.firstUnrung(); target >= unrung && front.position >= unrung) return;
    // Every packet from the stop on is stuck for the same reason.
    if (!explained_.insert({queue.id, std::min(target, stop)}).second) return;
    const TracedPacket* last = target >= front.position - 1 ? queue.packetAt(front.position - 1) : nullptr;
    if (last != nullptr && mayStillWait(*last) && keepsShut(*last)) return;
    auto [head, likeliest, rival] = suspectsIn(queue, front, target, Standstill::Hang);
    if ((head != nullptr && keepsShut(*head)) || likeliest == nullptr ||
        (target == kWholeQueue && head == nullptr))
      return;
    // A wait for a value comes before the device. The other kernel stays a candidate if it could hang just as
    // well.
    if (rival != nullptr && (awaitsAbsentValue(queue, *rival) || (isKernel(*rival, kStreamWaitKernel) &&
                                                                  isKernel(*likeliest, kStreamWriteKernel))))
      likeliest = std::exchange(rival, nullptr);
    if (rival != nullptr && isKernel(*rival, kStreamWaitKernel) &&
        !state_.streamArguments.of(queue, rival->label))
      std::swap(likeliest, rival);
    if (rival != nullptr) noteRival(queue, *likeliest, {queue.handle, *rival});
    hold(queue, *likeliest);
    if (likeliest == head && head->aql.isDispatch() && target != kWholeQueue)
      explainOverlap(queue, *head, target);
  }

  // Packets without the barrier bit do not wait for a kernel that is running, so they have causes of their
  // own.
  void explainOverlap(const TracedQueue& queue, const TracedPacket& running, Word target) {
    const Word end = std::min({target + 1, extentOf(queue).stop, queue.firstUnrung()});
    for (Word position = running.position + 1; position < end; ++position) {
      const TracedPacket* packet = queue.packetAt(position);
      if (packet == nullptr || (position >= extentOf(queue).front.launched && keepsShut(*packet))) return;
      if (position == target) hold(queue, *packet);
    }
  }

  const RecordedState& state_;
  const TraceState& objects_;
  std::set<Word> visited_;
  std::vector<const TracedSignal*> needed_;
  bool awaitsValue_ = false;
  std::map<QueueId, Extent> extents_;
  std::set<std::pair<QueueId, Word>> explained_;
  Holds holds_;
};

}  // namespace

std::string nameOfPacket(const TraceState& objects, Word queue, const TracedPacket& packet) {
  const std::string* kernel = objects.kernelOf(packet.aql);
  return protocol::nameOf({.queue = queue,
                           .label = packet.label,
                           .packet = packet.aql,
                           .kernel = kernel != nullptr ? *kernel : ""},
                          objects.nameOf(Type::Queue, queue));
}

Holds inferHolds(const RecordedState& state, const Summary& summary) {
  // Without a sweep since the last progress, the samples are too old to show what the device has left undone.
  if (summary.withoutProgress == 0) return {};
  return Inference(state).explain(summary.inFlight);
}

std::optional<FaultedDispatch> inferFaultedDispatch(const RecordedState& state,
                                                    const fb::DeviceError& error) {
  std::optional<FaultedDispatch> best;
  std::pair<bool, EventId> bestRank{};
  for (const auto& [handle, queue] : state.objects.queues()) {
    if (error.status() != 0 ? handle != error.queue() : queue.agent != error.agent()) continue;
    const QueueFront front = frontOf(state, queue);
    const auto [head, running, rival] = suspectsIn(queue, front, kWholeQueue, Standstill::Fault);
    if (running == nullptr || !running->aql.isDispatch() || running->position >= queue.firstUnrung())
      continue;
    // A barrier that is shut would stop the queue by itself.
    const bool holdsUpOthers = head != nullptr ? state.blockersOf(*head).empty()
                                               : static_cast<bool>(queue.packets.back().completion);
    const std::pair rank(running->completion || holdsUpOthers, running->event);
    if (best && rank < bestRank) continue;
    best = {handle, *running};
    bestRank = rank;
    if (rival != nullptr)
      best->doubt = fmt::format("the device's error is put down to {}, but may have come from {}",
                                nameOfPacket(state.objects, handle, *running),
                                nameOfPacket(state.objects, handle, *rival));
  }
  return best;
}

}  // namespace hsareplay::diagnosis
