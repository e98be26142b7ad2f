#include "capture/tap/queues/queue_adoption.h"

#include <hsa/hsa.h>

#include "capture/tap/calls/call_recorder.h"
#include "capture/tap/calls/call_scope.h"
#include "os/process/own_memory.h"
#include "trace/format/pointees.h"

namespace hsareplay::capture {
namespace {

// An SDMA queue's ring holds other packets, and its size and indices count bytes.
bool holdsReadableAql(Word handle) {
  hsa_queue_t queue{};
  const auto reads = [](Word address, auto& into) {
    return readOwnMemory(address, {reinterpret_cast<std::uint8_t*>(&into), sizeof into},
                         DeviceMemory::Readable) == sizeof into;
  };
  AqlPacket last;
  return reads(handle, queue) && (queue.features & HSA_QUEUE_FEATURE_KERNEL_DISPATCH) != 0 &&
         std::has_single_bit(queue.size) &&
         reads(toWord(queue.base_address) + (queue.size - 1) * sizeof last, last);
}

}  // namespace

void QueueAdoption::ignore(Word queue) {
  const std::lock_guard lock(mutex_);
  ignored_.insert(queue);
}

void QueueAdoption::forget(Word queue) {
  const std::lock_guard lock(mutex_);
  ignored_.erase(queue);
}

void QueueAdoption::clear() {
  const std::lock_guard lock(mutex_);
  ignored_.clear();
}

// A ROCr before 6.2 cannot say, so the first GPU is taken.
Word QueueAdoption::agentOf(Word queue) const {
  constexpr Word kQueueAgent = 0;
  if (runtime_[FunctionId::hsa_amd_queue_get_info] != nullptr) {
    if (const Word agent = runtime_.attribute<FunctionId::hsa_amd_queue_get_info>(queue, kQueueAgent))
      return agent;
  }
  for (const Word agent : collect(runtime_, FunctionId::hsa_iterate_agents)) {
    if (runtime_.attribute<FunctionId::hsa_agent_get_info>(agent, HSA_AGENT_INFO_DEVICE) ==
        HSA_DEVICE_TYPE_GPU)
      return agent;
  }
  return 0;
}

void QueueAdoption::consider(ThreadLog& log, Word queue) {
  const std::lock_guard lock(mutex_);
  if (ignored_.contains(queue)) return;
  const Probing probing(log);
  if (!holdsReadableAql(queue)) return ignore(queue);
  if (!queues_.resume(queue)) adopt(log, queue);
}

void QueueAdoption::adopt(ThreadLog& log, Word queue) {
  const Function& create = describe(FunctionId::hsa_queue_create);
  const Word size = toPointer<const hsa_queue_t>(queue)->size;
  Args args{agentOf(queue), size, HSA_QUEUE_TYPE_MULTI, 0, 0, UINT32_MAX, UINT32_MAX, 1};
  Buffer outputs;
  trace::appendPointee(outputs, bytesOf<Word>({&queue, 1}));
  CallScope(log, Kind::Enter, Origin::Program, trace::Tap::Upper, create, std::span(args).first(create.arity))
      .end(HSA_STATUS_SUCCESS, outputs);
  args.at(create.indexOf(Usage::Created)) = toWord(&queue);
  queues_.add(log, Origin::Program, create, args, true);
  if (!std::exchange(hasWarned_, true))
    warn("the program uses a queue that was created in a way that this hsareplay does not know; ",
         "its packets are recorded from here on, but some may be missed");
}

}  // namespace hsareplay::capture
