// What ROCr's newest versions add, for programs that are compiled against the headers of an old one.
#pragma once

#include <dlfcn.h>

#include <array>

#include "tests/clients/hsa_client.h"

namespace client::newer {

struct QueueDescriptor {
  uint16_t version = 1;
  uint16_t flags = 0;
  uint32_t engine = 0;
  uint32_t ringBytes = 0;
  uint32_t priority = HSA_AMD_QUEUE_PRIORITY_NORMAL;
  std::array<void*, 2> callback{};
  hsa_queue_t* queue = nullptr;
  const uint32_t* cuMask = nullptr;
  uint32_t type = HSA_QUEUE_TYPE_MULTI;
  uint32_t privateSegmentSize = UINT32_MAX;
  uint32_t cuMaskBits = 0;
  std::array<uint32_t, 9> reserved{};
};
static_assert(sizeof(QueueDescriptor) == 96);

// The form with a list of entries.
struct CopyDescriptor {
  uint16_t version = 1;
  uint16_t type = 0;
  uint32_t entries = 0;
  hsa_signal_t completion{};
  char* const* sources = nullptr;
  hsa_agent_t sourceAgent{};
  const hsa_agent_t* destinationAgents = nullptr;
  char* const* destinations = nullptr;
  const size_t* sizes = nullptr;
  std::array<uint64_t, 9> reserved{};
};
static_assert(sizeof(CopyDescriptor) == 128);

struct ExtendedDispatch {
  uint16_t header = 0;
  uint8_t format = 3;
  uint8_t dimensions = 1;
  std::array<uint16_t, 4> group{1, 1, 1};
  uint32_t clustersInX = 1;
  std::array<uint16_t, 2> clustersInYAndZ{1, 1};
  std::array<uint8_t, 4> groupsInCluster{1, 1, 1};
  std::array<uint32_t, 2> segmentSizes{};
  uint64_t kernel = 0;
  void* arguments = nullptr;
  hsa_signal_t dependency{};
  hsa_signal_t completion{};
};
static_assert(sizeof(ExtendedDispatch) == 64);

inline bool isPresent() {
  constexpr auto kExtensionMinor = static_cast<hsa_system_info_t>(0x208);
  uint16_t minor = 0;
  return hsa_system_get_info(kExtensionMinor, &minor) == HSA_STATUS_SUCCESS && minor >= 33;
}

template <class... Arguments>
hsa_status_t call(const char* name, Arguments... arguments) {
  void* function = dlsym(RTLD_DEFAULT, name);
  EXPECT(function != nullptr);
  return reinterpret_cast<hsa_status_t (*)(Arguments...)>(function)(arguments...);
}

inline hsa_status_t createQueues(QueueDescriptor* descriptors, uint32_t count) {
  return call("hsa_amd_queue_create", gpu, descriptors, count);
}

inline hsa_status_t startCopies(const CopyDescriptor* descriptors, uint32_t count, hsa_signal_t dependency) {
  const bool waits = dependency.handle != 0;
  return call("hsa_amd_memory_async_batch_copy", descriptors, count, waits ? 1U : 0U,
              waits ? &dependency : nullptr);
}

}  // namespace client::newer
