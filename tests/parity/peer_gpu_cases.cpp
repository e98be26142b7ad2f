// Access and copies between two GPUs that have an xGMI link.
#include "tests/parity/job_objects.h"

namespace parity {
namespace {

// Memory of the first GPU, which both GPUs may use.
struct PeerBuffer : Buffer {
  explicit PeerBuffer(size_t bytes = kPage) : Buffer(firstGpuMemory(), bytes) {}
};

void allowBoth(const Buffer& buffer) {
  const std::array both{firstGpu(), gpu};
  NOTE(hsa_amd_agents_allow_access(both.size(), both.data(), nullptr, buffer.data));
}

PARITY_JOB_CASE(peer, access_to_each_pool_of_the_other_gpu) {
  for (const uint64_t pool : partsOf(firstGpu().handle, hsa_amd_agent_iterate_memory_pools)) {
    uint32_t access = 99;
    uint32_t hops = 99;
    NOTE(hsa_amd_agent_memory_pool_get_info(gpu, {pool}, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, &access));
    NOTE(
        hsa_amd_agent_memory_pool_get_info(gpu, {pool}, HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS, &hops));
    NOTE(access);
    NOTE(hops);
  }
}

PARITY_JOB_CASE(peer, the_link) {
  hsa_amd_memory_pool_link_info_t link{};
  NOTE(hsa_amd_agent_memory_pool_get_info(gpu, firstGpuMemory(), HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO,
                                          &link));
  NOTE(link.link_type);
  NOTE(link.numa_distance);
  NOTE(link.max_bandwidth);
  NOTE(link.atomic_support_64bit);
  NOTE(link.coherent_support);
}

PARITY_JOB_CASE(peer, allowing_access) {
  void* data = nullptr;
  OK(hsa_amd_memory_pool_allocate(firstGpuMemory(), kWholeBlock, 0, &data));
  noteSharedPointer(data);
  NOTE(hsa_amd_agents_allow_access(1, &gpu, nullptr, data));
  noteSharedPointer(data);
  const hsa_agent_t owner = firstGpu();
  NOTE(hsa_amd_agents_allow_access(1, &owner, nullptr, data));
  noteSharedPointer(data);
  OK(hsa_amd_memory_pool_free(data));
}

PARITY_JOB_CASE(peer, copies_in_both_directions) {
  for (const size_t size : {kPage, kWholeBlock}) {
    const PeerBuffer first(size);
    const Buffer second(gpuMemory(), size);
    allowBoth(second);
    writeThrough(firstGpu(), first.data + size - kPage, 1);
    copyAndWait(second.data, gpu, first.data, firstGpu(), size);
    noteThrough(gpu, second.data + size - kPage);
    writeThrough(gpu, second.data, 2);
    copyAndWait(first.data, firstGpu(), second.data, gpu, size);
    noteThrough(firstGpu(), first.data);
  }
}

PARITY_JOB_CASE(peer, a_synchronous_copy_needs_no_access) {
  void* first = nullptr;
  OK(hsa_amd_memory_pool_allocate(firstGpuMemory(), kWholeBlock, 0, &first));
  const Buffer second(gpuMemory(), kWholeBlock);
  writeThrough(firstGpu(), first, 3);
  NOTE(hsa_memory_copy(second.data, first, kPage));
  noteThrough(gpu, second.data);
  OK(hsa_amd_memory_pool_free(first));
}

PARITY_JOB_CASE(peer, a_copy_waits_for_its_dependency) {
  const PeerBuffer first;
  const Buffer second(gpuMemory());
  allowBoth(second);
  const Signal gate;
  const Signal done;
  NOTE(hsa_amd_memory_async_copy(second.data, gpu, first.data, firstGpu(), kPage, 1, &gate, done.raw()));
  pauseBriefly();
  NOTE(done.value());
  writeThrough(gpu, first.data, 4);
  gate.set(0);
  await(done.raw());
  noteThrough(gpu, second.data);
}

PARITY_JOB_CASE(peer, a_copy_with_a_bad_agent) {
  const PeerBuffer first;
  const Buffer second(gpuMemory());
  const Signal done;
  NOTE(hsa_amd_memory_async_copy(second.data, {0}, first.data, firstGpu(), kPage, 0, nullptr, done.raw()));
  NOTE(hsa_amd_memory_async_copy(second.data, gpu, first.data, {strayHandle()}, kPage, 0, nullptr,
                                 done.raw()));
}

PARITY_JOB_CASE_63(peer, a_copy_on_each_engine) {
  const PeerBuffer first;
  const Buffer second(gpuMemory());
  allowBoth(second);
  uint32_t engines = 0;
  NOTE(call("hsa_amd_memory_copy_engine_status", gpu, firstGpu(), &engines));
  NOTE(engines);
  for (uint32_t engine = 1; engine <= 1 << 6; engine <<= 1) {
    const Signal done;
    writeThrough(firstGpu(), first.data, static_cast<char>(engine));
    const hsa_status_t status = call("hsa_amd_memory_async_copy_on_engine", second.data, gpu, first.data,
                                     firstGpu(), kPage, uint32_t{0}, nullptr, done.raw(), engine, false);
    NOTE(status);
    if (status != HSA_STATUS_SUCCESS) continue;
    await(done.raw());
    noteThrough(gpu, second.data);
  }
}

}  // namespace
}  // namespace parity
