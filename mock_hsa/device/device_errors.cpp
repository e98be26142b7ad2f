#include "mock_hsa/device/device_errors.h"

#include <fmt/core.h>

#include "trace/value_text.h"

namespace hsareplay::mock {

std::string DeviceErrors::raise(const QueueIdentity& queue, const Mishap& mishap) {
  if (mishap.queueStatus != 0) {
    const std::string status = trace::valueText(trace::Type::Status, mishap.queueStatus);
    handlers_.addDriverEvent(queue.onError.registration, [queue, mishap, status] {
      const auto& [function, data, registration] = queue.onError;
      if (function != nullptr)
        return function(static_cast<hsa_status_t>(mishap.queueStatus), toPointer<hsa_queue_t>(queue.handle),
                        data);
      fmt::print(stderr, "Queue at {:#x} inactivated due to async error:\n\t{}\n", queue.handle, status);
      std::abort();
    });
    return "it had the error " + status;
  }

  const Word node = topology_.agent(queue.agent).number(Domain::Agent, HSA_AGENT_INFO_NODE);
  handlers_.addDriverEvent({}, [handlers = systemHandlers, agent = queue.agent, node, mishap] {
    hsa_amd_event_t event{};
    event.event_type = HSA_AMD_GPU_MEMORY_FAULT_EVENT;
    event.memory_fault = {{agent}, mishap.address, HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT};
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
