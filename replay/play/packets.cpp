#include "replay/play/packets.h"

#include <hsa/hsa.h>

#include <thread>

#include "replay/plan/call_plan.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

void write(const ApiEntries& api, Object& queue, Word index, const AqlPacket& packet) {
  const auto& live = *toPointer<const hsa_queue_t>(queue.live);
  // The index only grows, so an old reading that shows room is as good as a new one.
  while (index >= queue.knownReadIndex + live.size) {
    queue.knownReadIndex = api.call<FunctionId::hsa_queue_load_read_index_scacquire>(queue.live);
    if (index >= queue.knownReadIndex + live.size) std::this_thread::yield();
  }
  packet.publishTo(static_cast<Word*>(live.base_address) + index % live.size * kPacketWords);
}

void ring(const ApiEntries& api, const Object& queue, Word index) {
  api.call<FunctionId::hsa_signal_store_screlease>(
      toPointer<const hsa_queue_t>(queue.live)->doorbell_signal.handle, index);
}

void coverIndex(const ApiEntries& api, const Step& step) {
  if (step.access.object)
    api.call<FunctionId::hsa_queue_store_write_index_screlease>(step.access.object->live,
                                                                step.access.operand);
}

// Vendor packets hold addresses that replay knows nothing of.
bool isSafeOnGpu(const Step& step, const AqlPacket& packet) {
  return packet.isDispatch() ? objectAt(step, kPacketAt + AqlPacket::kKernelObject) != nullptr
                             : !packet.dependencies().empty();
}

void keepShut(Stage& stage, const Step& step) {
  const auto shut = stage.survey.holds.shutBarriers.find(step.event);
  if (shut == stage.survey.holds.shutBarriers.end()) return;
  for (std::size_t i = 0; i < shut->second.size(); ++i) {
    const ObjectPtr& signal = objectAt(step, kPacketAt + AqlPacket::kFirstDependency + i);
    // A store that changes nothing would still be named as the signal's last.
    if (signal && signal->exposed &&
        asSigned(stage.backend.api.call<FunctionId::hsa_signal_load_relaxed>(signal->live)) !=
            shut->second[i])

      stage.backend.api.call<FunctionId::hsa_signal_store_screlease>(signal->live, shut->second[i]);
  }
}

}  // namespace

void awaitReadIndex(Stage& stage, const Object& queue, Word seen) {
  // With dozes that grow, this is seconds of virtual time. A real device may have got further than the mock
  // can.
  constexpr int kPatience = 400;
  Word last = 0;
  for (int unchanged = 0; last < seen && unchanged < kPatience; std::this_thread::yield()) {
    const Word index = stage.backend.api.call<FunctionId::hsa_queue_load_read_index_scacquire>(queue.live);
    unchanged = std::exchange(last, index) == index ? unchanged + 1 : 0;
  }
}

void playPacket(Stage& stage, const Step& step) {
  if (step.violation) throw *step.violation;
  Args words = step.args;
  for (const Patch& patch : step.patches) words[patch.param] = stage.liveValueOf(patch);
  AqlPacket packet;
  std::ranges::copy(std::span(words).last(kPacketWords), packet.words.begin());
  Object& queue = *step.patches.front().object;
  const Word index = step.args[1];

  PacketLabel label = step.label.value_or(PacketLabel{.index = index});
  label.originalCompletion = step.originalCompletion ? step.originalCompletion->live : 0;
  if (step.label) stage.backend.control->labelPacket(queue.live, index, label);
  const auto& holds = stage.survey.holds.byEvent;
  if (const auto hold = holds.find(step.event); hold != holds.end())
    stage.backend.control->holdPacket(queue.live, label, hold->second);
  if (const Nanoseconds duration = stage.survey.durationOf(step.event))
    stage.backend.control->timePacket(queue.live, label, duration);
  if (stage.backend.isReal && !isSafeOnGpu(step, packet)) {
    packet = {{HSA_PACKET_TYPE_BARRIER_AND | AqlPacket::kBarrierBit, 0, 0, 0, 0, 0, 0, packet.completion()}};
    ++stage.unsafePackets;
  }
  if (stage.backend.isReal && packet.isDispatch()) ++stage.dispatches;
  keepShut(stage, step);
  coverIndex(stage.backend.api, step);
  write(stage.backend.api, queue, index, packet);
  if (step.rings) ring(stage.backend.api, queue, index);
}

void playMissedPackets(Stage& stage, const Step& step, const fb::MissedPackets& missed) {
  Object& queue = *step.patches.front().object;
  coverIndex(stage.backend.api, step);
  for (Word index = missed.first(); index - missed.first() < missed.count(); ++index) {
    write(stage.backend.api, queue, index, {{HSA_PACKET_TYPE_BARRIER_AND}});
    ring(stage.backend.api, queue, index);
  }
}

}  // namespace hsareplay::replay
