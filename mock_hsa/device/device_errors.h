// Tells the program of a queue's error or a memory fault as ROCr does: on the handler thread, and by ending
// the process if nobody takes it.
#pragma once

#include "mock_hsa/runtime/handler_thread.h"
#include "mock_hsa/runtime/topology.h"

namespace hsareplay::mock {

struct ErrorCallback {
  using Function = void (*)(hsa_status_t status, hsa_queue_t* queue, void* data);

  Function function = nullptr;
  void* data = nullptr;
  CallSite registration;
};

// A queue as the program knows it. For an intercept queue, this is the proxy and not the ring that the device
// reads.
struct QueueIdentity {
  Word handle = 0;
  Word agent = 0;
  Word serial = 0;
  ErrorCallback onError;
};

// The stop reasons that dbgapi reports. 0 for an error of the packet processor, which stops no wave.
Word stopReasonsOf(const protocol::GpuFault& gpuFault);

class DeviceErrors {
 public:
  DeviceErrors(HandlerThread& handlers, const Topology& topology)
      : handlers_(handlers), topology_(topology) {}

  // Returns what happened, in words.
  std::string raise(const QueueIdentity& queue, const protocol::GpuFault& gpuFault);

  std::vector<std::pair<hsa_amd_system_event_callback_t, void*>> systemHandlers;

 private:
  HandlerThread& handlers_;
  const Topology& topology_;
};

}  // namespace hsareplay::mock
