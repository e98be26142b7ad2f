#include "capture/tap/queues/fault_watch.h"

#include "capture/tap/calls/call_recorder.h"
#include "rocm/api/queue_error.h"
#include "rocm/api/system_events.h"

namespace hsareplay::capture {

void FaultWatch::start() {
  runtime_.call<FunctionId::hsa_amd_register_system_event_handler>(onSystemEvent, this);
}

Word FaultWatch::createQueue(ThreadLog& log, const Function& function, Args args) {
  if (logs_.abandoned()) return runtime_.call(function, args);
  Word& callback = args[function.callbackParam];
  Word& data = args.at(function.callbackParam + 1);
  log.guard([&] {
    const std::lock_guard lock(mutex_);
    data = toWord(&*callbacks_.insert({this, callback, data}).first);
    callback = toWord(onQueueError);
  });
  return runtime_.call(function, args);
}

template <class Fact>
void FaultWatch::write(const Fact& error) {
  if (logs_.abandoned()) return;
  ThreadLog& log = logs_.current();
  const Probing probing(log);
  log.guard([&] { sample_(log); });
  log.writeDetail(Origin::Program, error);
}

// This handler declines every event, so ROCr goes on as if it were not registered.
hsa_status_t FaultWatch::onSystemEvent(const hsa_amd_event_t* event, FaultWatch* self) {
  // The headers of ROCr 5.2 know only the memory fault. A memory error has the same fields, and a hardware
  // exception has its reset's type and cause in the place of the address.
  const Word type = elementOf(bytesOf(std::span(event, 1)), Type::U32);
  if (type == kHardwareExceptionEvent || type == kMemoryErrorEvent) {
    fb::SystemEventT other;
    other.type = static_cast<std::uint32_t>(type);
    other.agent = event->memory_fault.agent.handle;
    other.address = type == kMemoryErrorEvent ? event->memory_fault.virtual_address : 0;
    other.reasons = type == kMemoryErrorEvent
                        ? event->memory_fault.fault_reason_mask
                        : static_cast<std::uint32_t>(event->memory_fault.virtual_address >> 32);
    self->write(other);
  }
  if (type != HSA_AMD_GPU_MEMORY_FAULT_EVENT) return HSA_STATUS_ERROR;
  fb::DeviceErrorT fault;
  fault.agent = event->memory_fault.agent.handle;
  fault.address = event->memory_fault.virtual_address;
  fault.reasons = event->memory_fault.fault_reason_mask;
  self->write(fault);
  return HSA_STATUS_ERROR;
}

void FaultWatch::onQueueError(hsa_status_t status, Word queue, const QueueCallback* original) {
  fb::DeviceErrorT error;
  error.status = status;
  error.queue = queue;
  original->watch->write(error);
  if (original->function == 0) return handleQueueErrorByDefault(queue, status);
  callEntry(std::bit_cast<Entry>(original->function), status, queue, original->data);
}

}  // namespace hsareplay::capture
