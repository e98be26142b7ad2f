#include "replay/plan/queue_indices.h"

#include "replay/plan/call_plan.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

Word recordedStartOf(Word handle, const ObjectMap& objects) {
  const ObjectPtr& queue = objects.find(Type::Queue, handle);
  return queue ? queue->recordedStart : 0;
}

void countCallFromStart(Step& step, const ObjectMap& objects) {
  const Function& function = describe(step.function);
  const Role role = function.role;
  const Word handle = role == Role::Store                     ? objects.state().queueOfDoorbell(step.args[0])
                      : writesIndex(role) || readsIndex(role) ? step.args[0]
                                                              : 0;
  const ObjectPtr& queue = handle != 0 ? objects.find(Type::Queue, handle) : kNoObject;
  if (!queue) return;
  const Word start = queue->recordedStart;
  // A checkpoint has a packet at its first index, which an earlier doorbell may stand for. Otherwise a
  // doorbell before the start announces nothing, and a swap that expects such an index fails, so those stay
  // before it.
  const bool staysBefore = role == Role::CasWriteIndex || (role == Role::Store && start > queue->cutAt);
  for (Word& index : std::span(step.args).first(endOfIndexParams(function)).subspan(1))
    index = staysBefore ? index - start : countFrom(start, index);
  step.outcome.result = countFrom(start, step.outcome.result);
}

}  // namespace

const ObjectPtr& indexedQueueOf(const Step& call) {
  const Role role = describe(call.function).role;
  if (writesIndex(role) || readsIndex(role)) return objectAt(call, 0);
  const ObjectPtr& signal = role == Role::Store ? objectAt(call, 0) : kNoObject;
  return signal ? signal->queue : kNoObject;
}

std::size_t endOfIndexParams(const Function& function) {
  return isOneOf<Role::Store, Role::StoreWriteIndex, Role::CasWriteIndex>(function.role) ? function.arity : 1;
}

Word indexArgument(const Step& call, std::size_t param) {
  // The device also got the packets that were ready beyond the doorbell's value.
  const bool hasPackets = describe(call.function).role == Role::Store && call.outcome.packets > 0;
  return hasPackets ? std::max(call.args[param], call.lastPacket) : call.args[param];
}

void countFromQueueStart(Step& step, const ObjectMap& objects) {
  if (step.kind == StepKind::Call) {
    countCallFromStart(step, objects);
  } else if (step.kind == StepKind::Packet && !step.label) {
    // Replay itself numbers the packets that a recorded tool's handlers wrote.
    const Word start = recordedStartOf(step.args[0], objects);
    step.skipped = step.args[1] < start;
    step.args[1] = countFrom(start, step.args[1]);
  } else if (step.kind == StepKind::Burst) {
    const Word start = recordedStartOf(step.args[0], objects);
    for (BurstCall& call : step.burst.calls) {
      Word& index = call.role == Role::Store ? call.operand : call.result;
      index = countFrom(start, index);
    }
  } else if (const auto* missed = step.kind == StepKind::Fact ? factOf<fb::MissedPackets>(step) : nullptr) {
    fb::MissedPacketsT moved = unpack(*missed);
    moved.first = countFrom(recordedStartOf(moved.queue, objects), moved.first);
    step.inputs = packDetail(moved);
  }
}

}  // namespace hsareplay::replay
