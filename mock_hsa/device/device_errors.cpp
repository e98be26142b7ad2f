#include "mock_hsa/device/device_errors.h"

#include <fmt/core.h>

#include "trace/dbgapi.h"
#include "trace/queue_error.h"

namespace hsareplay::mock {

Word stopReasonsOf(const Mishap& mishap) {
  if (mishap.stopReasons != 0) return mishap.stopReasons;
  switch (mishap.queueStatus) {
    case 0:
    case HSA_STATUS_ERROR_MEMORY_FAULT: return dbgapi::kStopMemoryViolation;
    case HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: return dbgapi::kStopApertureViolation;
    case HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION: return dbgapi::kStopIllegalInstruction;
    case HSA_STATUS_ERROR_EXCEPTION: return dbgapi::kStopAssertTrap;
    default: return 0;
  }
}

std::string DeviceErrors::raise(const QueueIdentity& queue, const Mishap& mishap) {
  if (mishap.queueStatus != 0) {
    handlers_.addDriverEvent(queue.onError.registration, [queue, mishap] {
      const auto& [function, data, registration] = queue.onError;
      if (function == nullptr) trace::abortForQueueError(queue.handle, mishap.queueStatus);
      function(static_cast<hsa_status_t>(mishap.queueStatus), toPointer<hsa_queue_t>(queue.handle), data);
    });
    return "it had the error " + trace::valueText(trace::Type::Status, mishap.queueStatus);
  }

  const Word node = topology_.agent(queue.agent).number(Domain::Agent, HSA_AGENT_INFO_NODE);
  handlers_.addDriverEvent({}, [handlers = systemHandlers, agent = queue.agent, node, mishap] {
    hsa_amd_event_t event{};
    event.event_type = HSA_AMD_GPU_MEMORY_FAULT_EVENT;
    event.memory_fault = {{agent}, mishap.address, static_cast<std::uint32_t>(mishap.faultReasons)};
    bool taken = false;
    for (const auto& [handler, data] : handlers) taken = handler(&event, data) == HSA_STATUS_SUCCESS || taken;
    if (taken) return;
    // Scripts look for ROCr's line.
    fmt::print(stderr,
               "Memory access fault by GPU node-{} (Agent handle: {:#x}) on address {:#x}. Reason: Page not "
               "present or "
               "supervisor privilege.\n",
               node, agent, mishap.address);
    std::abort();
  });
  return fmt::format("it had a memory fault at {:#x}", mishap.address);
}

}  // namespace hsareplay::mock
