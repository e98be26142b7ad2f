#include "replay/plan/index_bases.h"

#include <algorithm>

namespace hsareplay::replay {
namespace {

// The trace has a packet at the base, so a lower index may stand for that packet.
void moveDown(Word& index, Word base) { index -= std::min(index, base); }

}  // namespace

Word firstIndexOf(Word queue, const trace::TraceState& state) {
  const trace::TracedQueue* known = state.queue(queue);
  return known != nullptr ? known->firstIndex : 0;
}

void rebaseIndices(Step& step, const trace::TraceState& state) {
  if (const auto* missed = step.kind == StepKind::Fact ? factOf<fb::MissedPackets>(step) : nullptr) {
    fb::MissedPacketsT moved = trace::unpack(*missed);
    moveDown(moved.first, firstIndexOf(moved.queue, state));
    step.inputs = trace::packDetail(moved);
  }
  const Role role = step.kind == StepKind::Call ? describe(step.function).role : Role::Action;
  const Word base =
      firstIndexOf(role == Role::Store ? state.queueOfDoorbell(step.args[0]) : step.args[0], state);
  // Replay itself numbers the packets that a recorded tool wrote.
  if (step.kind == StepKind::Packet && !step.label) moveDown(step.args[1], base);
  for (BurstCall& call : step.burst.calls)
    moveDown(call.role == Role::Store ? call.operand : call.result, base);
  if (isOneOf<Role::Store, Role::StoreWriteIndex, Role::CasWriteIndex>(role)) moveDown(step.args[1], base);
  if (role == Role::CasWriteIndex) moveDown(step.args[2], base);
  if (writesIndex(role) || readsIndex(role)) moveDown(step.outcome.result, base);
}

}  // namespace hsareplay::replay
