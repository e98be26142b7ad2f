// An HSA tool that puts packets into each new queue before the program gets it, as rocprofiler-sdk does.
//
//   FIRST_PACKETS=N     so many empty barriers, in place of one
//   FIRST_INTERCEPTS=1  the queue is an intercept queue, whose handler is registered after those packets
//   FIRST_BLOCKS=1      the packets wait for a signal that nobody changes
#include <hsa/hsa_api_trace.h>

#include <cstdlib>

namespace {

CoreApiTable core;
decltype(AmdExtTable::hsa_amd_queue_intercept_create_fn) createIntercepted;
decltype(AmdExtTable::hsa_amd_queue_intercept_register_fn) addHandler;

unsigned long setting(const char* name, unsigned long otherwise = 0) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoul(text, nullptr, 10) : otherwise;
}

void passOn(const void* packets, uint64_t count, uint64_t /*index*/, void* /*data*/,
            hsa_amd_queue_intercept_packet_writer write) {
  write(packets, count);
}

void submitBarrier(hsa_queue_t* queue, hsa_signal_t dependency) {
  const uint64_t index = core.hsa_queue_add_write_index_relaxed_fn(queue, 1);
  auto& slot = static_cast<hsa_barrier_and_packet_t*>(queue->base_address)[index % queue->size];
  hsa_barrier_and_packet_t barrier{};
  barrier.header = HSA_PACKET_TYPE_INVALID;
  barrier.dep_signal[0] = dependency;
  slot = barrier;
  __atomic_store_n(&slot.header, uint16_t{HSA_PACKET_TYPE_BARRIER_AND}, __ATOMIC_RELEASE);
  core.hsa_signal_store_screlease_fn(queue->doorbell_signal, static_cast<hsa_signal_value_t>(index));
}

hsa_status_t createQueue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                         void (*callback)(hsa_status_t, hsa_queue_t*, void*), void* data,
                         uint32_t privateSize, uint32_t groupSize, hsa_queue_t** queue) {
  const bool intercepts = setting("FIRST_INTERCEPTS") != 0;
  const hsa_status_t status = (intercepts ? createIntercepted : core.hsa_queue_create_fn)(
      agent, size, type, callback, data, privateSize, groupSize, queue);
  if (status != HSA_STATUS_SUCCESS) return status;
  hsa_signal_t dependency{};
  if (setting("FIRST_BLOCKS") != 0) core.hsa_signal_create_fn(1, 0, nullptr, &dependency);
  for (unsigned long left = setting("FIRST_PACKETS", 1); left > 0; --left) submitBarrier(*queue, dependency);
  return intercepts ? addHandler(*queue, passOn, nullptr) : HSA_STATUS_SUCCESS;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): ROCr looks this name up.
extern "C" [[gnu::visibility("default")]] bool OnLoad(HsaApiTable* table, uint64_t /*version*/,
                                                      uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  core = *table->core_;
  // ROCr 5.6 put two slots in before these.
  constexpr size_t kBytesSince56 = 16 + 55 * 8;
  const AmdExtTable& amd = *table->amd_ext_;
  const size_t shift = amd.version.minor_id >= kBytesSince56 && sizeof amd < kBytesSince56 ? 2 : 0;
  createIntercepted = (&amd.hsa_amd_queue_intercept_create_fn)[shift];
  addHandler = (&amd.hsa_amd_queue_intercept_register_fn)[shift];
  table->core_->hsa_queue_create_fn = createQueue;
  return true;
}
