// Virtual memory, and shared virtual memory on a driver that does not have it.
#include "tests/parity/objects.h"

namespace parity {
namespace {

constexpr size_t kChunk = 2 << 20;
constexpr uint64_t kNoFlags = 0;
constexpr size_t kNoOffset = 0;

struct Grant {
  uint32_t permission;
  hsa_agent_t agent;
};

uint64_t createMemory(uint64_t pool = gpuMemory().handle, size_t size = kChunk, uint32_t type = 0) {
  uint64_t handle = 0;
  NOTE(call("hsa_amd_vmem_handle_create", pool, size, type, kNoFlags, &handle));
  return handle;
}

void releaseMemory(uint64_t handle) { NOTE(call("hsa_amd_vmem_handle_release", handle)); }

// Four chunks of addresses and one of memory. Positions count chunks.
struct Arena : NonCopyable {
  Arena() { OK(call("hsa_amd_vmem_address_reserve", &base, 4 * kChunk, nullptr, kNoFlags)); }
  ~Arena() {
    for (size_t position = 0; position < 4; ++position) call("hsa_amd_vmem_unmap", at(position), kChunk);
    NOTE(call("hsa_amd_vmem_address_free", base, 4 * kChunk));
    releaseMemory(memory);
  }

  char* at(size_t position) const { return base + position * kChunk; }
  void map(size_t position) const {
    NOTE(call("hsa_amd_vmem_map", at(position), kChunk, kNoOffset, memory, kNoFlags));
  }
  void unmap(size_t position, size_t size = kChunk) const {
    NOTE(call("hsa_amd_vmem_unmap", at(position), size));
  }

  void grant(size_t position, const std::vector<Grant>& grants, size_t size = kChunk) const {
    NOTE(call("hsa_amd_vmem_set_access", at(position), size, grants.data(), grants.size()));
  }

  void mapFor(size_t position, hsa_agent_t agent) const {
    map(position);
    grant(position, {{HSA_ACCESS_PERMISSION_RW, agent}});
  }

  char* base = nullptr;
  uint64_t memory = createMemory();
};

void notePermission(const char* address, hsa_agent_t agent) {
  uint32_t permission = 99;
  NOTE(call("hsa_amd_vmem_get_access", address, &permission, agent));
  NOTE(permission);
}

PARITY_CASE_63(vmem, reserve_nothing) {
  void* address = nullptr;
  NOTE(call("hsa_amd_vmem_address_reserve", &address, size_t{0}, nullptr, kNoFlags));
}

PARITY_CASE_63(vmem, reserve_aligned) {
  uint64_t address = 0;
  NOTE(call("hsa_amd_vmem_address_reserve_align", &address, kChunk, nullptr, 16 * kChunk, kNoFlags));
  NOTE(address % (16 * kChunk));
  NOTE(call("hsa_amd_vmem_address_free", address, kChunk));
}

PARITY_CASE_63(vmem, reserve_with_a_bad_size_or_alignment) {
  uint64_t address = 0;
  NOTE(call("hsa_amd_vmem_address_reserve", &address, size_t{100}, nullptr, kNoFlags));
  NOTE(call("hsa_amd_vmem_address_reserve_align", &address, kChunk, nullptr, 3 * kPage, kNoFlags));
}

PARITY_CASE_63(vmem, reserve_where_it_is_taken) {
  const Arena arena;
  char* address = nullptr;
  NOTE(call("hsa_amd_vmem_address_reserve", &address, kChunk, arena.base, kNoFlags));
  NOTE(address == arena.base);
  NOTE(call("hsa_amd_vmem_address_free", address, kChunk));
}

PARITY_CASE_63(vmem, free_part_of_a_reservation) {
  const Arena arena;
  for (const char* address : {arena.at(0), arena.at(1), static_cast<char*>(nullptr)})
    NOTE(call("hsa_amd_vmem_address_free", address, kChunk));
}

PARITY_CASE_63(vmem, free_while_mapped) {
  const Arena arena;
  arena.map(3);
  NOTE(call("hsa_amd_vmem_address_free", arena.base, 4 * kChunk));
}

PARITY_CASE_63(vmem, memory_from_every_pool) {
  for (const uint64_t pool : allPools()) releaseMemory(createMemory(pool));
}

PARITY_CASE_63(vmem, memory_of_a_bad_size_type_or_pool) {
  for (const size_t size : {0, 100}) createMemory(gpuMemory().handle, size);
  createMemory(gpuMemory().handle, kChunk, 2);
  for (const uint64_t pool : {uint64_t{0}, strayHandle()}) createMemory(pool);
}

PARITY_CASE_63(vmem, more_memory_than_there_is) { createMemory(gpuMemory().handle, size_t{1} << 40); }

PARITY_CASE_63(vmem, properties) {
  for (const uint32_t type : {0, 1}) {
    const uint64_t memory = createMemory(gpuMemory().handle, kChunk, type);
    uint64_t pool = 0;
    uint32_t found = 99;
    NOTE(call("hsa_amd_vmem_get_alloc_properties_from_handle", memory, &pool, &found));
    NOTE(pool == gpuMemory().handle);
    NOTE(found);
    releaseMemory(memory);
  }
}

PARITY_CASE_63(vmem, stray_memory) {
  const Arena arena;
  uint64_t output = 0;
  NOTE(call("hsa_amd_vmem_get_alloc_properties_from_handle", strayHandle(), &output, &output));
  NOTE(call("hsa_amd_vmem_map", arena.base, kChunk, kNoOffset, strayHandle(), kNoFlags));
  releaseMemory(strayHandle());
}

PARITY_CASE_63(vmem, map_outside_a_reservation) {
  const Arena arena;
  NOTE(call("hsa_amd_vmem_map", arena.at(3) + kPage, kChunk, kNoOffset, arena.memory, kNoFlags));
  NOTE(call("hsa_amd_vmem_map", strayHandle(), kPage, kNoOffset, arena.memory, kNoFlags));
}

PARITY_CASE_63(vmem, map_over_a_mapping) {
  const Arena arena;
  arena.map(1);
  for (const char* address : {arena.at(1), arena.at(0) + kPage, arena.at(1) + kPage})
    NOTE(call("hsa_amd_vmem_map", address, kChunk, kNoOffset, arena.memory, kNoFlags));
}

PARITY_CASE_63(vmem, map_more_than_the_memory) {
  const Arena arena;
  NOTE(call("hsa_amd_vmem_map", arena.base, 2 * kChunk, kNoOffset, arena.memory, kNoFlags));
}

PARITY_CASE_63(vmem, unmap_what_is_not_one_mapping) {
  const Arena arena;
  arena.unmap(0);
  arena.map(0);
  arena.unmap(0, kPage);
  arena.unmap(0, 2 * kChunk);
  arena.map(1);
  arena.unmap(0, 2 * kChunk);
}

// In one note, with addresses as offsets from `base`.
void noteVirtualPointer(const char* address, const char* base) {
  struct {
    uint32_t size = 64;
    uint32_t type = 0;
    std::array<const char*, 2> agentAndHostBase{};
    size_t bytes = 0;
    void* userData = nullptr;
    hsa_agent_t owner{};
    uint32_t globalFlags = 0;
    bool isRegistered = false;
    uint32_t allocationFlags = 0;
  } info;
  uint32_t count = 0;
  hsa_agent_t* agents = nullptr;
  OK(call("hsa_amd_pointer_info", address, &info, std::malloc, &count, &agents));
  std::string text = "type " + std::to_string(info.type) + " at";
  for (const char* start : info.agentAndHostBase)
    text += start == nullptr ? " null" : ' ' + std::to_string(start - base);
  text += ", " + std::to_string(info.bytes / kChunk) + " chunks of " + std::string(nameOf(info.owner)) +
          " for " + std::to_string(count) + ", flags " + std::to_string(info.globalFlags) + ' ' +
          std::to_string(info.allocationFlags);
  note("pointer", text);
  std::free(agents);
}

PARITY_CASE_LATER(vmem, pointers_into_a_range) {
  const Arena arena;
  arena.mapFor(1, gpu);
  noteVirtualPointer(arena.at(2), arena.base);
  noteVirtualPointer(arena.at(1) + 5, arena.base);
}

PARITY_CASE_LATER(pointer_info, of_executable_memory) {
  constexpr uint32_t kExecutable = 4;
  char* memory = nullptr;
  OK(call("hsa_amd_memory_pool_allocate", gpuMemory(), kChunk, kExecutable, &memory));
  noteVirtualPointer(memory, memory);
  OK(hsa_amd_memory_pool_free(memory));
}

PARITY_CASE_63(vmem, two_mappings_show_one_memory) {
  const Arena arena;
  arena.mapFor(0, cpu);
  arena.mapFor(2, cpu);
  writePattern(arena.at(0) + 5, 100);
  noteContents("seen", arena.at(2), kPage);
}

PARITY_CASE_63(vmem, the_gpu_copies_into_it_and_the_bytes_outlast_the_mapping) {
  const Arena arena;
  const Buffer host(hostMemory());
  const Signal done;
  writePattern(host.data, kPage);
  arena.mapFor(0, gpu);
  NOTE(hsa_amd_memory_async_copy(arena.base + 8, gpu, host.data, cpu, 100, 0, nullptr, done.raw()));
  await(done.raw());
  arena.unmap(0);
  arena.mapFor(1, cpu);
  noteContents("seen", arena.at(1), kPage);
}

PARITY_CASE_63(vmem, permissions_start_at_none_and_can_change) {
  const Arena arena;
  arena.map(0);
  for (const uint32_t permission : {HSA_ACCESS_PERMISSION_RO, HSA_ACCESS_PERMISSION_RW}) {
    notePermission(arena.base + kPage, gpu);
    arena.grant(0, {{permission, gpu}});
  }
  notePermission(arena.base, gpu);
}

PARITY_CASE_63(vmem, permission_of_the_host) {
  const Arena arena;
  arena.mapFor(0, cpu);
  notePermission(arena.base, cpu);
}

PARITY_CASE_63(vmem, permissions_over_two_mappings) {
  const Arena arena;
  arena.map(0);
  arena.map(1);
  arena.grant(0, {{HSA_ACCESS_PERMISSION_RO, gpu}}, 2 * kChunk);
  notePermission(arena.at(1), gpu);
}

PARITY_CASE_63(vmem, permissions_where_nothing_is_mapped) {
  const Arena arena;
  arena.grant(0, {{HSA_ACCESS_PERMISSION_RW, gpu}});
  arena.grant(3, {{HSA_ACCESS_PERMISSION_RW, gpu}}, 2 * kChunk);
  notePermission(arena.base, gpu);
}

PARITY_CASE_63(vmem, permissions_for_nobody) {
  const Arena arena;
  arena.map(0);
  arena.grant(0, {});
  arena.grant(0, {{HSA_ACCESS_PERMISSION_RW, {}}});
  notePermission(arena.base, {});
}

PARITY_CASE_63(vmem, retain_by_address) {
  const Arena arena;
  arena.map(0);
  for (const char* address : {arena.base, arena.base + kPage, arena.at(2)}) {
    uint64_t handle = 0;
    NOTE(call("hsa_amd_vmem_retain_alloc_handle", &handle, address));
    NOTE(handle == arena.memory);
    if (handle != 0) releaseMemory(handle);
  }
}

PARITY_CASE_63(vmem, a_mapping_keeps_released_memory) {
  Arena arena;
  arena.mapFor(0, cpu);
  arena.base[0] = 7;
  releaseMemory(arena.memory);
  NOTE(+arena.base[0]);
  NOTE(call("hsa_amd_vmem_retain_alloc_handle", &arena.memory, arena.base));
}

PARITY_CASE(svm, attributes_need_the_driver) {
  const Pages pages;
  hsa_amd_svm_attribute_pair_t pair{HSA_AMD_SVM_ATTRIB_READ_ONLY, 1};
  NOTE(hsa_amd_svm_attributes_set(pages.data, kPage, &pair, 1));
  NOTE(hsa_amd_svm_attributes_get(pages.data, kPage, &pair, 1));
}

PARITY_CASE(svm, a_bad_agent_is_noticed_first) {
  const Pages pages;
  hsa_amd_svm_attribute_pair_t pair{HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, 0};
  NOTE(hsa_amd_svm_attributes_set(pages.data, kPage, &pair, 1));
}

PARITY_CASE(svm, an_unknown_attribute_is_noticed_first) {
  const Pages pages;
  hsa_amd_svm_attribute_pair_t pair{0x100, 0};
  NOTE(hsa_amd_svm_attributes_set(pages.data, kPage, &pair, 1));
  NOTE(hsa_amd_svm_attributes_get(pages.data, kPage, &pair, 1));
}

}  // namespace
}  // namespace parity
