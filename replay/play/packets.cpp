#include <hsa/hsa.h>

#include <thread>

#include "replay/plan/call_plan.h"
#include "replay/plan/queue_indices.h"
#include "replay/play/player.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

// These three take live indices.
void write(const ApiEntries& api, Object& queue, Word index, const AqlPacket& packet) {
  const auto& live = *toPointer<const hsa_queue_t>(queue.live);
  // The index only grows, so an old reading that shows room is as good as a new one.
  while (index >= queue.knownReadIndex + live.size) {
    queue.knownReadIndex = api.call<FunctionId::hsa_queue_load_read_index_scacquire>(queue.live);
    if (index >= queue.knownReadIndex + live.size) std::this_thread::yield();
  }
  packet.publishTo(static_cast<Word*>(live.base_address) + (index & (live.size - 1)) * kPacketWords);
}

// Otherwise the thread would be woken for each slot that comes free.
void letRingEmpty(const ApiEntries& api, Object& queue, Word index) {
  constexpr std::chrono::nanoseconds kPausePerSlot{200};
  if (index < queue.knownReadIndex + queue.size) return;
  queue.knownReadIndex = api.call<FunctionId::hsa_queue_load_read_index_scacquire>(queue.live);
  if (index >= queue.knownReadIndex + queue.size) std::this_thread::sleep_for(kPausePerSlot * queue.size);
}

void ring(const ApiEntries& api, const Object& queue, Word index) {
  api.call<FunctionId::hsa_signal_store_screlease>(
      toPointer<const hsa_queue_t>(queue.live)->doorbell_signal.handle, index);
}

void coverIndex(const ApiEntries& api, const Step& step) {
  if (const ObjectPtr& queue = step.access.object)
    api.call<FunctionId::hsa_queue_store_write_index_screlease>(
        queue->live, queue->liveStart + asWord(step.access.operand));
}

// For a real GPU. Vendor packets hold addresses that replay knows nothing of.
void makeSafe(ReplaySession& session, AqlPacket& packet, bool knowsKernel) {
  // Few GPUs take an extended dispatch, and an ordinary one cannot wait.
  const bool waits = packet.isExtendedDispatch() && packet.dependencies().front() != 0;
  if (packet.isDispatch() ? !knowsKernel || waits : !packet.isBarrier()) {
    packet = packet.asBarrier();
    packet.words[0] = HSA_PACKET_TYPE_BARRIER_AND | AqlPacket::kBarrierBit;
    ++session.unsafePackets;
  }
  packet = packet.asOrdinaryDispatch();
  if (packet.isDispatch()) ++session.dispatches;
}

void keepShut(ReplaySession& session, const Step& step) {
  const auto shut = session.survey.holds.shutBarriers.find(step.event);
  if (shut == session.survey.holds.shutBarriers.end()) return;
  for (std::size_t i = 0; i < shut->second.size(); ++i) {
    const ObjectPtr& signal = objectAt(step, kPacketAt + packetOf(step).firstDependency() + i);
    // A store that changes nothing would still be named as the signal's last.
    if (signal && signal->exposed &&
        asSigned(session.backend.api.call<FunctionId::hsa_signal_load_relaxed>(signal->live)) !=
            shut->second[i])
      session.backend.api.call<FunctionId::hsa_signal_store_screlease>(signal->live, shut->second[i]);
  }
}

}  // namespace

void awaitReadIndex(ReplaySession& session, const Object& queue, Word seen) {
  // With growing sleeps, this is seconds of virtual time. A real device may have got further than the mock
  // can.
  constexpr int kPatience = 400;
  Word last = 0;
  for (int unchanged = 0; countFrom(queue.liveStart, last) < seen && unchanged < kPatience;
       std::this_thread::yield()) {
    const Word index = session.backend.api.call<FunctionId::hsa_queue_load_read_index_scacquire>(queue.live);
    unchanged = std::exchange(last, index) == index ? unchanged + 1 : 0;
  }
}

void playPacket(ReplaySession& session, const Step& step) {
  if (step.violation) throw *step.violation;
  Args words = step.args;
  for (const Patch& patch : step.patches) words[patch.param] = session.liveValueOf(patch);
  AqlPacket packet;
  std::ranges::copy(std::span(words).last(kPacketWords), packet.words.begin());
  Object& queue = *step.patches.front().object;
  const Word index = queue.liveStart + step.args[1];

  PacketLabel label = step.label.value_or(PacketLabel{.index = step.args[1]});
  label.index += queue.liveStart;
  label.originalCompletion = step.originalCompletion ? step.originalCompletion->live : 0;
  if (step.label) session.backend.control->labelPacket(queue.live, index, label);
  const auto& holds = session.survey.holds.byEvent;
  if (const auto hold = holds.find(step.event); hold != holds.end())
    session.backend.control->holdPacket(queue.live, label, hold->second);
  if (session.survey.holds.rivalPackets.contains(step.event))
    session.backend.control->markRival(queue.live, label);
  if (const Nanoseconds duration = session.survey.durationOf(step.event))
    session.backend.control->timePacket(queue.live, label, duration);
  if (session.backend.isReal)
    makeSafe(session, packet, objectAt(step, kPacketAt + AqlPacket::kKernelObject) != nullptr);
  keepShut(session, step);
  coverIndex(session.backend.api, step);
  write(session.backend.api, queue, index, packet);
  if (step.rings) ring(session.backend.api, queue, index);
}

void playBurst(ReplaySession& session, Step& step) {
  if (step.violation) throw *step.violation;
  if (!step.impossible.empty()) throw mismatchAt(step, "arguments", "valid", step.impossible);
  const ApiEntries& api = session.backend.api;
  protocol::Control& control = *session.backend.control;
  Object& queue = *step.patches.front().object;
  const Word doorbell = toPointer<const hsa_queue_t>(queue.live)->doorbell_signal.handle;
  auto dispatch = step.burst.dispatches.begin();
  // Asking the mock whether it can tell the calls apart takes about as long as this many calls.
  constexpr std::size_t kFewCalls = 8;
  const bool makesAllCalls = step.burst.calls.size() <= kFewCalls || control.callsAreWatched();
  for (const BurstCall& call : step.burst.calls) {
    const bool isFirst = &call == &step.burst.calls.front();
    if (!makesAllCalls && !isFirst && call.role != Role::Store) continue;
    const Word operand = call.role == Role::Store    ? queue.liveStart + call.operand
                         : !makesAllCalls && isFirst ? static_cast<Word>(step.access.operand)
                                                     : call.operand;
    step.function = call.function;
    if (call.role == Role::Store) {
      AqlPacket packet = dispatch->packet;
      for (const std::size_t i : {0, 1}) {
        if (const std::uint32_t patch = dispatch->patches.at(i))
          packet.words.at(AqlPacket::kKernelObject + i) += session.liveValueOf(step.patches[patch]);
      }
      if (session.backend.isReal)
        makeSafe(session, packet, dispatch->patches[0] != 0 && step.patches[dispatch->patches[0]].object);
      control.actFor(step.outcome.event = step.event = dispatch++->event, step.origin);
      if (!makesAllCalls) letRingEmpty(api, queue, operand);
      write(api, queue, operand, packet);
    }
    control.actFor(step.event = call.entry, step.origin);
    step.outcome.event = call.end;
    const Word result =
        countFrom(queue.liveStart,
                  callEntry(api[call.function], call.role == Role::Store ? doorbell : queue.live, operand));
    if (call.role == Role::AddWriteIndex && result != call.result && !session.board.orderIsLifted())
      throw mismatchAt(step, "result", std::to_string(call.result), std::to_string(result));
  }
}

void playMissedPackets(ReplaySession& session, const Step& step, const fb::MissedPackets& missed) {
  Object& queue = *step.patches.front().object;
  coverIndex(session.backend.api, step);
  const Word first = queue.liveStart + missed.first();
  for (Word index = first; index - first < missed.count(); ++index) {
    write(session.backend.api, queue, index, {{HSA_PACKET_TYPE_BARRIER_AND}});
    ring(session.backend.api, queue, index);
  }
}

}  // namespace hsareplay::replay
