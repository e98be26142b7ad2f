// Allocating, locking and granting access, as hsa_amd_pointer_info then describes them.
#include "tests/parity/objects.h"

namespace parity {
namespace {

// hsa_amd_pointer_info_t as of ROCr 6, with room to see a write beyond it.
struct PointerInfo {
  uint32_t size = sizeof(PointerInfo);
  uint32_t type = 99;
  char* agentBase = nullptr;
  char* hostBase = nullptr;
  size_t bytes = 99;
  uint64_t userData = 99;
  hsa_agent_t owner{};
  uint32_t globalFlags = 99;
  uint32_t padding = 0;
  uint64_t beyond = 99;
};

PointerInfo infoOf(const void* address) {
  PointerInfo info;
  NOTE(call("hsa_amd_pointer_info", address, &info, nullptr, nullptr, nullptr));
  return info;
}

void noteAccess(const void* address) {
  PointerInfo info;
  uint32_t count = 0;
  hsa_agent_t* agents = nullptr;
  NOTE(call("hsa_amd_pointer_info", address, &info, std::malloc, &count, &agents));
  std::string names;
  for (uint32_t i = 0; i < count; ++i) names += std::string(nameOf(agents[i])) + ' ';
  note("accessible to", names);
  std::free(agents);
}

// ROCr says nothing but the type of a pointer that it does not know.
void notePointer(const char* address, const char* base) {
  const PointerInfo info = infoOf(address);
  NOTE(info.type);
  if (info.type == HSA_EXT_POINTER_TYPE_UNKNOWN) return;
  note("host base", info.hostBase == nullptr ? "null" : std::to_string(info.hostBase - base));
  NOTE(info.agentBase == info.hostBase);
  NOTE(info.bytes);
  NOTE(info.userData);
  NOTE(nameOf(info.owner));
  NOTE(info.globalFlags);
  noteAccess(address);
}

void notePoolAllocation(hsa_amd_memory_pool_t pool, size_t size, uint32_t flags = 0) {
  void* address = nullptr;
  NOTE(hsa_amd_memory_pool_allocate(pool, size, flags, &address));
  if (address == nullptr) return;
  NOTE(reinterpret_cast<uint64_t>(address) % kPage);
  notePointer(static_cast<char*>(address), static_cast<char*>(address));
  NOTE(hsa_amd_memory_pool_free(address));
}

size_t poolNumber(hsa_amd_memory_pool_t pool, hsa_amd_memory_pool_info_t attribute) {
  size_t value = 0;
  OK(hsa_amd_memory_pool_get_info(pool, attribute, &value));
  return value;
}

PARITY_CASE(allocate, from_every_pool) {
  for (const uint64_t pool : allPools()) notePoolAllocation({pool}, 2 * kPage);
}

PARITY_CASE(allocate, from_every_region) {
  for (const uint64_t region : allRegions()) {
    void* address = nullptr;
    NOTE(hsa_memory_allocate({region}, kPage, &address));
    if (address != nullptr) notePointer(static_cast<char*>(address), static_cast<char*>(address));
    NOTE(hsa_memory_free(address));
  }
}

PARITY_CASE(allocate, one_byte_of_the_host) { notePoolAllocation(hostMemory(), 1); }
PARITY_CASE(allocate, one_byte_of_the_gpu) { notePoolAllocation(gpuMemory(), 1); }
PARITY_CASE(allocate, just_over_a_large_page) { notePoolAllocation(gpuMemory(), (2 << 20) + 1); }
PARITY_CASE(allocate, nothing) { notePoolAllocation(gpuMemory(), 0); }
PARITY_CASE(allocate, with_the_pcie_flag) { notePoolAllocation(gpuMemory(), kPage, 1); }
PARITY_CASE(allocate, with_unknown_flags) { notePoolAllocation(hostMemory(), kPage, 0x100); }

PARITY_CASE(allocate, more_than_the_pool_allows) {
  for (const hsa_amd_memory_pool_t pool : {hostMemory(), gpuMemory()}) {
    notePoolAllocation(pool, poolNumber(pool, HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE) + 1);
    notePoolAllocation(pool, SIZE_MAX);
  }
}

PARITY_CASE(allocate, until_the_gpu_is_full) {
  const size_t size = poolNumber(gpuMemory(), HSA_AMD_MEMORY_POOL_INFO_SIZE) / 8 * 5;
  {
    const Buffer first(gpuMemory(), size);
    notePoolAllocation(gpuMemory(), size);
  }
  notePoolAllocation(gpuMemory(), size);
}

PARITY_CASE_63(allocate, lowers_the_available_memory) {
  constexpr uint32_t kAvailable = 0xa015;
  uint64_t before = 0;
  uint64_t after = 0;
  OK(call("hsa_agent_get_info", gpu, kAvailable, &before));
  const Buffer buffer(gpuMemory(), 64 << 20);
  OK(call("hsa_agent_get_info", gpu, kAvailable, &after));
  NOTE(before - after);
}

PARITY_CASE(allocate, from_a_bad_pool) {
  void* address = nullptr;
  for (const uint64_t handle : {uint64_t{0}, strayHandle(), gpu.handle}) {
    NOTE(hsa_amd_memory_pool_allocate({handle}, kPage, 0, &address));
    NOTE(hsa_memory_allocate({handle}, kPage, &address));
  }
}

PARITY_CASE(allocate, with_null_output) {
  NOTE(hsa_amd_memory_pool_allocate(gpuMemory(), kPage, 0, nullptr));
  NOTE(hsa_memory_allocate(hostRegion(), kPage, nullptr));
}

PARITY_CASE(free, null) {
  NOTE(hsa_memory_free(nullptr));
  NOTE(hsa_amd_memory_pool_free(nullptr));
}

PARITY_CASE(free, what_was_never_allocated) {
  NOTE(hsa_amd_memory_pool_free(reinterpret_cast<void*>(strayHandle())));
}
PARITY_CASE(free, from_the_middle) { NOTE(hsa_amd_memory_pool_free(Buffer(hostMemory()).data + 8)); }
PARITY_CASE(free, by_the_other_function) { NOTE(hsa_memory_free(allocate(gpuMemory(), kPage))); }

PARITY_CASE(legacy_memory, register_and_deregister) {
  const Pages pages;
  NOTE(hsa_memory_register(pages.data, kPage));
  notePointer(pages.data, pages.data);
  NOTE(hsa_memory_deregister(pages.data, kPage));
  NOTE(hsa_memory_register(pages.data, 0));
  NOTE(hsa_memory_register(nullptr, 0));
  NOTE(hsa_memory_deregister(nullptr, 0));
}

PARITY_CASE(legacy_memory, assign_agent) {
  const Buffer buffer(gpuMemory());
  for (const uint32_t access : {0, 1, 2, 3, 4})
    NOTE(call("hsa_memory_assign_agent", buffer.data, gpu, access));
  NOTE(hsa_memory_assign_agent(nullptr, gpu, HSA_ACCESS_PERMISSION_RW));
  NOTE(hsa_memory_assign_agent(buffer.data, {}, HSA_ACCESS_PERMISSION_RW));
}

PARITY_CASE(migrate, is_never_possible) {
  bool possible = true;
  NOTE(hsa_amd_memory_pool_can_migrate(hostMemory(), gpuMemory(), &possible));
  NOTE(possible);
  NOTE(hsa_amd_memory_migrate(Buffer(hostMemory()).data, gpuMemory(), 0));
}

PARITY_CASE(migrate, bad_arguments) {
  const Buffer buffer(hostMemory());
  bool possible = true;
  NOTE(hsa_amd_memory_pool_can_migrate(hostMemory(), gpuMemory(), nullptr));
  NOTE(hsa_amd_memory_pool_can_migrate({}, gpuMemory(), &possible));
  NOTE(hsa_amd_memory_pool_can_migrate(hostMemory(), {}, &possible));
  NOTE(hsa_amd_memory_migrate(nullptr, gpuMemory(), 0));
  NOTE(hsa_amd_memory_migrate(buffer.data, gpuMemory(), 1));
  NOTE(hsa_amd_memory_migrate(buffer.data, {}, 0));
}

void noteGrants(hsa_amd_memory_pool_t pool, std::initializer_list<std::vector<hsa_agent_t>> grants,
                size_t offset = 0) {
  void* address = nullptr;
  // Too large for ROCr to carve out of a block whose access it shares with others.
  OK(hsa_amd_memory_pool_allocate(pool, 4 << 20, 0, &address));
  for (const std::vector<hsa_agent_t>& agents : grants) {
    NOTE(hsa_amd_agents_allow_access(static_cast<uint32_t>(agents.size()), agents.data(), nullptr,
                                     static_cast<char*>(address) + offset));
    noteAccess(address);
  }
  OK(hsa_amd_memory_pool_free(address));
}

PARITY_CASE(access, host_memory_for_the_gpu) { noteGrants(hostMemory(), {{gpu}}); }
PARITY_CASE(access, host_memory_taken_back) { noteGrants(hostMemory(), {{gpu, cpu}, {cpu}}); }
PARITY_CASE(access, gpu_memory_for_the_host) { noteGrants(gpuMemory(), {{cpu}, {cpu, gpu}}); }
PARITY_CASE(access, for_an_agent_named_twice) { noteGrants(hostMemory(), {{gpu, gpu}}); }
PARITY_CASE(access, for_nobody) { noteGrants(hostMemory(), {{}}); }
PARITY_CASE(access, for_a_bad_agent) {
  noteGrants(hostMemory(), {{hsa_agent_t{}}, {gpu, hsa_agent_t{strayHandle()}}});
}
PARITY_CASE(access, from_the_middle) { noteGrants(hostMemory(), {{gpu}}, kPage); }
PARITY_CASE(access, to_unknown_memory) { NOTE(hsa_amd_agents_allow_access(1, &gpu, nullptr, Pages().data)); }

PARITY_CASE(access, bad_arguments) {
  const Buffer buffer(hostMemory());
  const uint32_t flags = 0;
  NOTE(hsa_amd_agents_allow_access(1, &gpu, &flags, buffer.data));
  NOTE(hsa_amd_agents_allow_access(1, nullptr, nullptr, buffer.data));
  NOTE(hsa_amd_agents_allow_access(1, &gpu, nullptr, nullptr));
}

char* lockFor(char* address, size_t size, std::vector<hsa_agent_t> agents = {}) {
  void* forAgent = &size;
  NOTE(hsa_amd_memory_lock(address, size, agents.data(), static_cast<int>(agents.size()), &forAgent));
  if (forAgent == &size || forAgent == nullptr) {
    note("agent's address", forAgent == nullptr ? "null" : "untouched");
  } else {
    note("agent's address",
         forAgent == address ? "the same" : std::to_string(reinterpret_cast<uint64_t>(forAgent) % kPage));
  }
  return static_cast<char*>(forAgent);
}

void noteLock(size_t offset, size_t size, const std::vector<hsa_agent_t>& agents = {}) {
  const Pages pages;
  lockFor(pages.data + offset, size, agents);
  notePointer(pages.data + offset, pages.data);
  NOTE(hsa_amd_memory_unlock(pages.data + offset));
  notePointer(pages.data + offset, pages.data);
}

PARITY_CASE(lock, whole_pages) { noteLock(0, 2 * kPage); }
PARITY_CASE(lock, across_a_page_boundary) { noteLock(kPage - 10, 30); }
PARITY_CASE(lock, for_the_gpu) { noteLock(0, kPage, {gpu}); }
PARITY_CASE(lock, for_the_host_alone) { noteLock(0, kPage, {cpu}); }
PARITY_CASE(lock, for_an_agent_named_twice) { noteLock(0, kPage, {gpu, cpu, gpu}); }
PARITY_CASE(lock, for_a_bad_agent) { noteLock(0, kPage, {hsa_agent_t{}}); }
PARITY_CASE(lock, nothing) { noteLock(0, 0); }
PARITY_CASE(lock, null) { lockFor(nullptr, kPage); }

PARITY_CASE(lock, bad_lists_and_output) {
  const Pages pages;
  void* forAgent = nullptr;
  NOTE(hsa_amd_memory_lock(pages.data, kPage, nullptr, 1, &forAgent));
  NOTE(hsa_amd_memory_lock(pages.data, kPage, &gpu, 0, &forAgent));
  NOTE(hsa_amd_memory_lock(pages.data, kPage, nullptr, 0, nullptr));
}

PARITY_CASE(lock, is_known_by_the_agents_address_too) {
  const Pages pages;
  notePointer(lockFor(pages.data + 100, kPage) + 50, pages.data);
  OK(hsa_amd_memory_unlock(pages.data + 100));
}

PARITY_CASE(lock, ends_where_it_was_asked_to) {
  const Pages pages;
  lockFor(pages.data + 100, 200);
  for (const size_t offset : {99, 299, 300}) NOTE(infoOf(pages.data + offset).type);
  OK(hsa_amd_memory_unlock(pages.data + 100));
}

PARITY_CASE(lock, twice_is_counted) {
  const Pages pages;
  const char* first = lockFor(pages.data, kPage);
  NOTE(lockFor(pages.data, kPage) == first);
  for (int i = 0; i < 2; ++i) {
    NOTE(hsa_amd_memory_unlock(pages.data));
    NOTE(infoOf(pages.data).type);
  }
}

PARITY_CASE(lock, overlapping_ranges_are_apart) {
  const Pages pages;
  lockFor(pages.data, 2 * kPage);
  lockFor(pages.data + kPage, 2 * kPage);
  notePointer(pages.data + 2 * kPage, pages.data);
  NOTE(hsa_amd_memory_unlock(pages.data + kPage));
  notePointer(pages.data + kPage, pages.data);
  NOTE(hsa_amd_memory_unlock(pages.data));
}

PARITY_CASE(lock, memory_that_is_already_the_runtimes) {
  const Buffer buffer(hostMemory());
  lockFor(buffer.data, kPage);
  NOTE(infoOf(buffer.data).type);
  NOTE(hsa_amd_memory_unlock(buffer.data));
}

PARITY_CASE(lock, the_middle_of_an_allocation) {
  const Buffer buffer(hostMemory(), 2 * kPage);
  lockFor(buffer.data + kPage, kPage);
  NOTE(hsa_amd_memory_unlock(buffer.data + kPage));
}

PARITY_CASE(lock, unlock_of_what_is_not_locked) {
  NOTE(hsa_amd_memory_unlock(nullptr));
  NOTE(hsa_amd_memory_unlock(Pages().data));
}

PARITY_CASE(lock, is_no_allocation) {
  const Pages pages;
  lockFor(pages.data, kPage);
  NOTE(hsa_amd_agents_allow_access(1, &gpu, nullptr, pages.data));
  NOTE(hsa_amd_memory_pool_free(pages.data));
  OK(hsa_amd_memory_unlock(pages.data));
}

void noteLockToPool(uint64_t pool, uint32_t flags) {
  const Pages pages;
  void* forAgent = nullptr;
  NOTE(hsa_amd_memory_lock_to_pool(pages.data, kPage, nullptr, 0, {pool}, flags, &forAgent));
  notePointer(pages.data, pages.data);
  OK(hsa_amd_memory_unlock(pages.data));
}

PARITY_CASE(lock, to_every_pool) {
  for (const uint64_t pool : allPools()) noteLockToPool(pool, 0);
}
PARITY_CASE(lock, to_a_null_pool) { noteLockToPool(0, 0); }
PARITY_CASE(lock, to_a_pool_with_flags) { noteLockToPool(hostMemory().handle, 1); }

PARITY_CASE(pointer_info, inside_an_allocation) {
  for (const hsa_amd_memory_pool_t pool : {hostMemory(), gpuMemory()}) {
    const Buffer buffer(pool, 3 * kPage);
    notePointer(buffer.data + buffer.size - 1, buffer.data);
  }
}

PARITY_CASE(pointer_info, in_the_rest_of_the_last_page) {
  for (const hsa_amd_memory_pool_t pool : {hostMemory(), gpuMemory()}) {
    const Buffer buffer(pool, 100);
    notePointer(buffer.data + 100, buffer.data);
  }
}

PARITY_CASE(pointer_info, of_unknown_memory) {
  const Pages pages;
  NOTE(infoOf(pages.data).type);
  NOTE(infoOf(pages.data).size);
}

PARITY_CASE(pointer_info, writes_no_more_than_both_sides_know) {
  const Buffer buffer(gpuMemory());
  for (const uint32_t size : {4, 8, 32, 48, 52, 64}) {
    PointerInfo info{.size = size};
    NOTE(call("hsa_amd_pointer_info", buffer.data, &info, nullptr, nullptr, nullptr));
    for (const uint64_t field :
         {uint64_t{info.size}, uint64_t{info.type}, info.bytes, uint64_t{info.globalFlags}, info.beyond})
      NOTE(field);
  }
}

PARITY_CASE(pointer_info, bad_arguments) {
  const Buffer buffer(gpuMemory());
  PointerInfo empty{.size = 0};
  infoOf(nullptr);
  NOTE(hsa_amd_pointer_info(buffer.data, nullptr, nullptr, nullptr, nullptr));
  NOTE(call("hsa_amd_pointer_info", buffer.data, &empty, nullptr, nullptr, nullptr));
}

PARITY_CASE(pointer_info, with_an_allocator_that_fails) {
  PointerInfo info;
  uint32_t count = 99;
  hsa_agent_t* agents = nullptr;
  NOTE(call(
      "hsa_amd_pointer_info", Buffer(gpuMemory()).data, &info, +[](size_t) -> void* { return nullptr; },
      &count, &agents));
  NOTE(count);
}

PARITY_CASE(pointer_info, of_a_queues_ring) { NOTE(infoOf(Queue()->base_address).type); }

void noteUserData(char* setAt, const char* readAt) {
  NOTE(hsa_amd_pointer_info_set_userdata(setAt, reinterpret_cast<void*>(0x1234)));
  NOTE(infoOf(readAt).userData);
}

PARITY_CASE(user_data, belongs_to_one_allocation) {
  for (const hsa_amd_memory_pool_t pool : {hostMemory(), gpuMemory()}) {
    const Buffer buffer(pool);
    const Buffer neighbour(pool);
    noteUserData(buffer.data, buffer.data + 10);
    NOTE(infoOf(neighbour.data).userData);
  }
}

PARITY_CASE(user_data, set_from_the_middle) {
  const Buffer buffer(hostMemory(), 2 * kPage);
  noteUserData(buffer.data + kPage, buffer.data);
}

PARITY_CASE(user_data, of_locked_memory) {
  const Pages pages;
  lockFor(pages.data, kPage);
  noteUserData(pages.data + 8, pages.data);
  noteUserData(pages.data, pages.data);
  OK(hsa_amd_memory_unlock(pages.data));
}

PARITY_CASE(user_data, of_unknown_memory) {
  NOTE(hsa_amd_pointer_info_set_userdata(Pages().data, nullptr));
  NOTE(hsa_amd_pointer_info_set_userdata(nullptr, nullptr));
}

void noteRelease(void* address, void* label) {
  note(static_cast<const char*>(label), reinterpret_cast<uint64_t>(address) % kPage);
}

void watch(void* address, const char* label) {
  NOTE(hsa_amd_register_deallocation_callback(address, noteRelease, const_cast<char*>(label)));
}

PARITY_CASE(deallocation_callback, run_in_order_with_their_own_addresses) {
  for (const hsa_amd_memory_pool_t pool : {hostMemory(), gpuMemory()}) {
    const Buffer buffer(pool);
    watch(buffer.data + 40, "first");
    watch(buffer.data, "second");
    watch(buffer.data, "third");
  }
}

PARITY_CASE(deallocation_callback, deregistering_takes_all_at_that_address) {
  const Buffer buffer(hostMemory());
  watch(buffer.data, "first");
  watch(buffer.data, "second");
  watch(buffer.data + 8, "kept");
  for (int i = 0; i < 2; ++i) NOTE(hsa_amd_deregister_deallocation_callback(buffer.data, noteRelease));
}

PARITY_CASE(deallocation_callback, can_call_the_runtime) {
  const Buffer buffer(hostMemory());
  OK(hsa_amd_register_deallocation_callback(
      buffer.data, [](void*, void* other) { NOTE(hsa_amd_memory_pool_free(other)); },
      allocate(hostMemory(), kPage)));
}

PARITY_CASE(deallocation_callback, can_still_read_the_memory) {
  const Buffer buffer(hostMemory());
  buffer.data[0] = 42;
  OK(hsa_amd_register_deallocation_callback(
      buffer.data, [](void* address, void*) { NOTE(+*static_cast<char*>(address)); }, nullptr));
}

PARITY_CASE(deallocation_callback, in_the_rest_of_the_last_page) {
  watch(Buffer(hostMemory(), 100).data + 200, "called");
}

PARITY_CASE(deallocation_callback, on_what_is_no_allocation) {
  const Pages pages;
  watch(pages.data, "unknown");
  NOTE(hsa_amd_deregister_deallocation_callback(pages.data, noteRelease));
  lockFor(pages.data, kPage);
  watch(pages.data, "locked");
  OK(hsa_amd_memory_unlock(pages.data));
}

PARITY_CASE(deallocation_callback, null_arguments) {
  const Buffer buffer(hostMemory());
  watch(nullptr, "null");
  NOTE(hsa_amd_register_deallocation_callback(buffer.data, nullptr, nullptr));
  NOTE(hsa_amd_deregister_deallocation_callback(nullptr, noteRelease));
  NOTE(hsa_amd_deregister_deallocation_callback(buffer.data, nullptr));
}

}  // namespace
}  // namespace parity
