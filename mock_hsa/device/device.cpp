#include "mock_hsa/device/device.h"

#include <fmt/core.h>

#include "rocm/api/queue_error.h"
#include "rocm/dbgapi/dbgapi.h"

namespace hsareplay::mock {

Word stopReasonsOf(const protocol::GpuFault& gpuFault) {
  if (gpuFault.stopReasons != 0) return gpuFault.stopReasons;
  switch (gpuFault.queueStatus) {
    case 0:
    case HSA_STATUS_ERROR_MEMORY_FAULT: return dbgapi::kStopMemoryViolation;
    case HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: return dbgapi::kStopApertureViolation;
    case HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION: return dbgapi::kStopIllegalInstruction;
    case HSA_STATUS_ERROR_EXCEPTION: return dbgapi::kStopAssertTrap;
    default: return 0;
  }
}

std::string Device::raise(const QueueIdentity& queue, const protocol::GpuFault& gpuFault) {
  if (gpuFault.queueStatus != 0) {
    handlers.addDriverEvent(queue.onError.registration, [queue, gpuFault] {
      const auto& [function, data, registration] = queue.onError;
      if (function == nullptr) return handleQueueErrorByDefault(queue.handle, gpuFault.queueStatus);
      function(static_cast<hsa_status_t>(gpuFault.queueStatus), toPointer<hsa_queue_t>(queue.handle), data);
    });
    return "it had the error " + valueText(Type::Status, gpuFault.queueStatus);
  }

  const Word node = loader.topology().agent(queue.agent).number(Domain::Agent, HSA_AGENT_INFO_NODE);
  handlers.addDriverEvent({}, [listeners = systemHandlers, agent = queue.agent, node, gpuFault] {
    hsa_amd_event_t event{};
    event.event_type = HSA_AMD_GPU_MEMORY_FAULT_EVENT;
    event.memory_fault = {{agent}, gpuFault.address, static_cast<std::uint32_t>(gpuFault.faultReasons)};
    bool taken = false;
    for (const auto& [handler, data] : listeners)
      taken = handler(&event, data) == HSA_STATUS_SUCCESS || taken;
    if (taken) return;
    // Scripts look for ROCr's line.
    fmt::print(stderr,
               "Memory access fault by GPU node-{} (Agent handle: {:#x}) on address {:#x}. Reason: Page not "
               "present or supervisor privilege.\n",
               node, agent, gpuFault.address);
    std::abort();
  });
  return fmt::format("it had a memory fault at {:#x}", gpuFault.address);
}

void Device::describeWrites(protocol::HangSnapshot& snapshot) {
  std::set<Word> awaited;
  for (const protocol::HangSnapshot::Work& work : snapshot.work) {
    if (work.awaits) awaited.insert(work.awaits->address);
  }
  for (const protocol::HangSnapshot::Signal& signal : snapshot.signals) {
    if (signal.exposed) awaited.insert(valueAddressOf(signal.handle));
  }
  if (awaited.empty() || !context.script().hasKernelArguments) return;
  for (protocol::HangSnapshot::Work& work : snapshot.work) {
    if (work.queue != 0 && work.state != protocol::HangSnapshot::Work::State::Withheld)
      work.writes = effects.writeOf(work.packet, awaited);
  }
}

}  // namespace hsareplay::mock
