// An HSA tool that makes the runtime beneath it look like one that hsareplay does not know.
#include "tests/newer/future_runtime.h"

#include <dlfcn.h>
#include <hsa/hsa_api_trace.h>

namespace {

CoreApiTable core;
hsa_amd_system_event_callback_t eventHandler = nullptr;
void* eventData = nullptr;

uint32_t weigh(int a, int b, int c, int d, int e, int f, int g, int h, double i, int j) {
  return static_cast<uint32_t>(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j);
}

hsa_status_t makeQueue(hsa_agent_t agent, hsa_queue_t** queue) {
  return core.hsa_queue_create_fn(agent, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX, UINT32_MAX,
                                  queue);
}

hsa_status_t dropQueueOrWait(hsa_queue_t* queue, hsa_signal_t signal) {
  if (queue != nullptr) return core.hsa_queue_destroy_fn(queue);
  core.hsa_signal_wait_scacquire_fn(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t keepHandler(hsa_amd_system_event_callback_t handler, void* data) {
  eventHandler = handler;
  eventData = data;
  return HSA_STATUS_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these names are looked up.
extern "C" {

[[gnu::visibility("default")]] FutureRuntime future_runtime;

[[gnu::visibility("default")]] bool OnLoad(HsaApiTable* table, uint64_t /*version*/, uint64_t /*failedCount*/,
                                           const char* const* /*failedNames*/) {
  core = *table->core_;
  future_runtime.direct = {weigh, makeQueue, dropQueueOrWait};
  if (dlsym(RTLD_DEFAULT, "hsareplay_mock_control") == nullptr) return true;

  constexpr size_t kHeaderBytes = 16;
  constexpr size_t kEventHandlerSlot = 36;
  char* amd = reinterpret_cast<char*>(table->amd_ext_);
  *reinterpret_cast<decltype(&keepHandler)*>(amd + kHeaderBytes + kEventHandlerSlot * sizeof(void*)) =
      keepHandler;
  future_runtime.raise = [](const hsa_amd_event_t* event) { eventHandler(event, eventData); };
  auto* added = reinterpret_cast<FutureSlots*>(amd + table->amd_ext_->version.minor_id);
  *added = future_runtime.direct;
  table->amd_ext_->version.minor_id += sizeof(FutureSlots);
  future_runtime.slots = added;
  return true;
}
}
// NOLINTEND(readability-identifier-naming)
