// An HSA tool that makes every queue an intercept queue, and puts a barrier of its own after each dispatch.
// It prints how many dispatches it saw when the process ends.
#include <hsa/hsa_api_trace.h>

#include <atomic>
#include <cstdio>
#include <vector>

namespace {

AmdExtTable amd;
std::atomic<long> dispatches;

void rewrite(const void* packets, uint64_t count, uint64_t /*index*/, void* /*data*/,
             hsa_amd_queue_intercept_packet_writer write) {
  std::vector<hsa_barrier_and_packet_t> written;
  for (uint64_t i = 0; i < count; ++i) {
    written.push_back(static_cast<const hsa_barrier_and_packet_t*>(packets)[i]);
    if ((written.back().header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH) continue;
    ++dispatches;
    written.emplace_back().header = HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER;
  }
  write(written.data(), written.size());
}

hsa_status_t createQueue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                         void (*callback)(hsa_status_t, hsa_queue_t*, void*), void* data,
                         uint32_t privateSize, uint32_t groupSize, hsa_queue_t** queue) {
  const hsa_status_t status =
      amd.hsa_amd_queue_intercept_create_fn(agent, size, type, callback, data, privateSize, groupSize, queue);
  return status != HSA_STATUS_SUCCESS ? status
                                      : amd.hsa_amd_queue_intercept_register_fn(*queue, rewrite, nullptr);
}

[[gnu::destructor]] void report() { printf("the tool saw %ld dispatches\n", dispatches.load()); }

}  // namespace

// With this, ROCr 6.3 also loads it when it is preloaded.
// NOLINTNEXTLINE(readability-identifier-naming): ROCr looks this name up.
extern "C" [[gnu::visibility("default")]] const uint32_t HSA_AMD_TOOL_PRIORITY = 50;

// NOLINTNEXTLINE(readability-identifier-naming): likewise.
extern "C" [[gnu::visibility("default")]] bool OnLoad(HsaApiTable* table, uint64_t /*version*/,
                                                      uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  amd = *table->amd_ext_;
  // ROCr 5.6 put two slots in before these.
  constexpr size_t kBytesSince56 = 16 + 55 * 8;
  const size_t shift = amd.version.minor_id >= kBytesSince56 && sizeof amd < kBytesSince56 ? 2 : 0;
  amd.hsa_amd_queue_intercept_create_fn = (&table->amd_ext_->hsa_amd_queue_intercept_create_fn)[shift];
  amd.hsa_amd_queue_intercept_register_fn = (&table->amd_ext_->hsa_amd_queue_intercept_register_fn)[shift];
  table->core_->hsa_queue_create_fn = createQueue;
  return true;
}
