// HSA objects that last as long as a case, and ways to look at them that give the same notes on any runtime.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "tests/parity/case.h"

namespace parity {

inline constexpr size_t kPage = 4096;
inline constexpr uint64_t kForever = UINT64_MAX;

// ROCr checks a handle by reading through it, so one that was never valid has to point somewhere.
inline uint64_t strayHandle() {
  alignas(kPage) static std::array<char, 2 * kPage> zeros;
  return reinterpret_cast<uint64_t>(&zeros[kPage]);
}

inline std::string_view nameOf(hsa_agent_t agent) {
  if (agent.handle == 0) return "null";
  if (agent.handle == cpu.handle) return "cpu";
  return agent.handle == gpu.handle ? "gpu" : "other";
}

// Gives the device or another thread time to act too early. No note depends on how long this takes.
inline void pauseBriefly() { ::usleep(2000); }

inline void awaitCount(const std::atomic<int>& counter, int count = 1) {
  while (counter < count) ::usleep(50);
}

inline uint64_t timestamp() {
  uint64_t now = 0;
  OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now));
  return now;
}

template <class Item>
hsa_status_t appendTo(Item item, void* list) {
  static_cast<std::vector<uint64_t>*>(list)->push_back(item.handle);
  return HSA_STATUS_SUCCESS;
}

template <class Parent, class Item>
std::vector<uint64_t> partsOf(uint64_t parent,
                              hsa_status_t (*iterate)(Parent, hsa_status_t (*)(Item, void*), void*)) {
  std::vector<uint64_t> handles;
  OK(iterate(Parent{parent}, appendTo<Item>, &handles));
  return handles;
}

// The handles that `iterate` gives for the host, followed by those for the GPU.
template <class Item>
std::vector<uint64_t> partsOfAgents(hsa_status_t (*iterate)(hsa_agent_t, hsa_status_t (*)(Item, void*),
                                                            void*)) {
  std::vector<uint64_t> handles = partsOf(cpu.handle, iterate);
  OK(iterate(gpu, appendTo<Item>, &handles));
  return handles;
}

inline std::vector<uint64_t> allPools() { return partsOfAgents(hsa_amd_agent_iterate_memory_pools); }
inline std::vector<uint64_t> allRegions() { return partsOfAgents(hsa_agent_iterate_regions); }
inline hsa_isa_t gpuIsa() { return {partsOf(gpu.handle, hsa_agent_iterate_isas).at(0)}; }
inline hsa_region_t hostRegion() { return {hostMemory().handle}; }

struct NonCopyable {
  NonCopyable() = default;
  NonCopyable(const NonCopyable&) = delete;
  NonCopyable& operator=(const NonCopyable&) = delete;
};

struct Signal : hsa_signal_t, NonCopyable {
  explicit Signal(hsa_signal_value_t value = 1, uint64_t attributes = 0) : hsa_signal_t{} {
    OK(hsa_amd_signal_create(value, 0, nullptr, attributes, this));
  }
  ~Signal() { OK(hsa_signal_destroy(*this)); }

  hsa_signal_t raw() const { return {handle}; }
  hsa_signal_value_t value() const { return hsa_signal_load_scacquire(*this); }
  void set(hsa_signal_value_t value) const { hsa_signal_store_screlease(*this, value); }
};

// Declare a queue after the signals that its packets name, so that it is destroyed before them.
struct Queue : NonCopyable {
  explicit Queue(uint32_t size = 64) : raw(createQueue(size)) {}
  ~Queue() { OK(hsa_queue_destroy(raw)); }

  operator hsa_queue_t*() const { return raw; }
  hsa_queue_t* operator->() const { return raw; }

  hsa_queue_t* raw;
};

// Memory from a pool, which both the GPU and the host may use.
struct Buffer : NonCopyable {
  explicit Buffer(hsa_amd_memory_pool_t pool, size_t bytes = kPage)
      : data(allocate(pool, bytes)), size(bytes) {}
  ~Buffer() { OK(hsa_amd_memory_pool_free(data)); }

  char* data;
  size_t size;
};

// Memory that the runtime knows nothing of.
struct Pages : NonCopyable {
  explicit Pages(size_t count = 4)
      : data(static_cast<char*>(std::aligned_alloc(kPage, count * kPage))), size(count * kPage) {
    std::memset(data, 0, size);
  }
  ~Pages() { std::free(data); }

  char* data;
  size_t size;
};

// The pattern has no zero byte, and its period is not a power of two.
inline void writePattern(char* data, size_t size) {
  for (size_t i = 0; i < size; ++i) data[i] = static_cast<char>(1 + i % 251);
}

// Where the bytes that are not zero begin and end, and their hash.
inline void noteContents(std::string_view label, const char* data, size_t size) {
  const std::string_view bytes(data, size);
  if (bytes.find_first_not_of('\0') == std::string_view::npos) return note(label, "zeros");
  note(label, std::to_string(bytes.find_first_not_of('\0')) + ".." +
                  std::to_string(bytes.find_last_not_of('\0')) + " #" +
                  std::to_string(std::hash<std::string_view>{}(bytes)));
}

}  // namespace parity
