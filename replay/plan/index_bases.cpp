#include "replay/plan/index_bases.h"

#include <algorithm>

#include "trace/format/pointees.h"

namespace hsareplay::replay {
namespace {

// The trace has a packet at the base, so what is below may stand for that.
void moveDown(Word& index, Word base) { index -= std::min(index, base); }

}  // namespace

void IndexBases::rebaseFact(Step& step) {
  const trace::Event event{.kind = trace::Kind::Detail, .data = step.inputs};
  if (const auto* info = trace::factOf<fb::QueueInfo>(event)) {
    // A cooperative queue is described each time that it is asked for.
    if (info->write_index() != 0 && info->first_index() == 0) return;
    for (const Word handle : {info->queue(), info->doorbell()}) {
      bases_.erase(handle);
      if (info->first_index() != 0) bases_[handle] = info->first_index();
    }
  } else if (const auto* missed = trace::factOf<fb::MissedPackets>(event)) {
    fb::MissedPacketsT moved = trace::unpack(*missed);
    moveDown(moved.first, baseOf(moved.queue));
    step.inputs = trace::packDetail(moved);
  }
}

void IndexBases::rebase(Step& step) {
  if (step.kind == StepKind::Fact) return rebaseFact(step);
  if (bases_.empty()) return;
  const Word base = baseOf(step.args[0]);
  // What a recorded tool wrote is numbered by replay itself.
  if (step.kind == StepKind::Packet && !step.label) moveDown(step.args[1], base);
  for (BurstCall& call : step.burst.calls)
    moveDown(call.role == Role::Store ? call.operand : call.result, base);
  if (step.kind != StepKind::Call) return;
  const Role role = describe(step.function).role;
  if (role == Role::Store || role == Role::StoreWriteIndex || role == Role::CasWriteIndex)
    moveDown(step.args[1], base);
  if (role == Role::CasWriteIndex) moveDown(step.args[2], base);
  if (writesIndex(role) || role == Role::LoadReadIndex || role == Role::LoadWriteIndex)
    moveDown(step.outcome.result, base);
  // A doorbell's handle can become a signal's.
  if (step.function == FunctionId::hsa_signal_create || step.function == FunctionId::hsa_amd_signal_create)
    bases_.erase(elementOf(trace::Pointees::outputs(describe(step.function),
                                                    step.outcome.outputs)[describe(step.function).arity - 1],
                           Type::Signal));
}

}  // namespace hsareplay::replay
