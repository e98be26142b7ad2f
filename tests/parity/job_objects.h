// What the cases with two GPUs and two processes have in common. `gpu` is the second GPU there.
#pragma once

#include "tests/parity/objects.h"
#include "tests/parity/peer_process.h"

namespace parity {

// ROCr cuts smaller allocations from blocks of 2 MiB, and gives this one a block of its own.
inline constexpr size_t kWholeBlock = 4 << 20;

inline hsa_agent_t firstGpu() {
  std::vector<uint64_t> agents;
  OK(hsa_iterate_agents(appendTo<hsa_agent_t>, &agents));
  EXPECT(agents.size() == 3);
  return {agents[1]};
}

inline hsa_amd_memory_pool_t firstGpuMemory() {
  return findPool(firstGpu(), HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
}

inline std::string_view jobNameOf(hsa_agent_t agent) {
  return agent.handle == firstGpu().handle ? "first gpu" : nameOf(agent);
}

inline void copyAndWait(void* to, hsa_agent_t toAgent, const void* from, hsa_agent_t fromAgent, size_t size) {
  const Signal done;
  OK(hsa_amd_memory_async_copy(to, toAgent, from, fromAgent, size, 0, nullptr, done.raw()));
  await(done.raw());
}

// Host memory that both GPUs reach.
struct Staging : Buffer {
  Staging() : Buffer(hostMemory()) {
    const std::array both{firstGpu(), gpu};
    OK(hsa_amd_agents_allow_access(both.size(), both.data(), nullptr, data));
  }
};

// These two reach a page through a GPU, which must have access to it.
inline void writeThrough(hsa_agent_t agent, void* page, char value) {
  const Staging staging;
  std::memset(staging.data, value, kPage);
  copyAndWait(page, agent, staging.data, cpu, kPage);
}

inline void noteThrough(hsa_agent_t agent, const void* page) {
  const Staging staging;
  copyAndWait(staging.data, cpu, page, agent, kPage);
  note("the page's ends", std::to_string(staging.data[0]) + ' ' + std::to_string(staging.data[kPage - 1]));
}

inline void noteSharedPointer(const void* pointer) {
  hsa_amd_pointer_info_t info{};
  info.size = sizeof info;
  uint32_t count = 0;
  hsa_agent_t* agents = nullptr;
  NOTE(hsa_amd_pointer_info(const_cast<void*>(pointer), &info, std::malloc, &count, &agents));
  NOTE(info.type);
  if (info.type == HSA_EXT_POINTER_TYPE_UNKNOWN) return;
  NOTE(info.sizeInBytes);
  note("offset", static_cast<const char*>(pointer) - static_cast<const char*>(info.agentBaseAddress));
  note("owner", jobNameOf(info.agentOwner));
  std::vector<std::string_view> names(count);
  std::transform(agents, agents + count, names.begin(), jobNameOf);
  std::ranges::sort(names);
  std::string list;
  for (const std::string_view name : names) list.append(name).append("; ");
  note("accessible to", list);
  std::free(agents);
}

}  // namespace parity
