// Allocating, locking and asking about memory.
#include "mock_hsa/api/bindings.h"

namespace hsareplay::mock {
namespace {

using std::uint32_t;

// hsa_amd_pointer_info_t as ROCr has it. Callers say how much of it they know.
struct PointerInfo {
  uint32_t size = 0;
  uint32_t type = HSA_EXT_POINTER_TYPE_UNKNOWN;
  Word agentBase = 0;
  Word hostBase = 0;
  Word bytes = 0;
  Word userData = 0;
  Word owner = 0;
  uint32_t globalFlags = 0;
  // These two came after the type of mapped virtual memory. Before, the structure ended with padding here.
  uint32_t isRegistered = 0;
  Word allocationFlags = 0;
};

constexpr uint32_t kReservedPointer = 5;
constexpr uint32_t kVirtualMemoryPointer = 6;
constexpr Word kReportedAsExecutable = 1;

std::vector<Word> gpusAmong(const Runtime& runtime, std::span<const Word> agents) {
  std::vector<Word> gpus;
  for (const Word agent : agents) {
    if (runtime.topology.agent(agent).isGpu()) gpus.push_back(agent);
  }
  return gpus;
}

void allocateInRegion(Runtime& runtime, Word region, Word size, Word* address) {
  require(size != 0 && address != nullptr);
  Allocation& allocation = runtime.memory.allocate(runtime.topology.get(Domain::Region, region), size);
  if (allocation.owner->isCpu()) allocation.agents = gpusAmong(runtime, runtime.topology.agents());
  output(address) = allocation.start;
}

void allocateInPool(Runtime& runtime, Word pool, Word size, uint32_t flags, Word* address) {
  constexpr uint32_t kOrderedOverPcie = 1;
  constexpr uint32_t kExecutable = 4;
  require(size != 0 && address != nullptr && (flags == 0 || runtime.rocr.takesAllocationFlags));
  Allocation& allocation = runtime.memory.allocate(runtime.topology.get(Domain::Pool, pool), size);
  allocation.fineGrained = (flags & kOrderedOverPcie) != 0 && allocation.owner->isGpu();
  allocation.executable = (flags & kExecutable) != 0 && runtime.rocr.takesExecutableFlag;
  output(address) = allocation.start;
}

void release(Runtime& runtime, Word address) {
  if (address == 0) return;
  const std::shared_ptr<Allocation> allocation = runtime.memory.free(address);
  if (allocation->notifiers.empty()) return;
  const RuntimeUnlock unlocked(runtime.scheduler());
  for (const Allocation::Notifier& notifier : allocation->notifiers)
    notifier.callback(notifier.address, notifier.data);
}

void registerMemory(Runtime& /*runtime*/, Word address, Word size) { require(size != 0 || address == 0); }

// ROCr's hsa_memory_deregister does nothing.
void deregisterMemory(Runtime& /*runtime*/, Word /*address*/, Word /*size*/) {}

void assignAgent(Runtime& runtime, Word address, Word agent, uint32_t access) {
  require(address != 0 && access >= HSA_ACCESS_PERMISSION_RO && access <= HSA_ACCESS_PERMISSION_RW);
  runtime.topology.agent(agent);
}

void allowAccess(Runtime& runtime, uint32_t count, const Word* agents, Word flags, Word address) {
  require(count != 0 && agents != nullptr && flags == 0 && address != 0);
  const std::shared_ptr<Allocation> allocation = runtime.memory.findAllocation(address);
  require(allocation && allocation->start == address, runtime.rocr.reportsInvalidAllocationAccess
                                                          ? HSA_STATUS_ERROR_INVALID_ALLOCATION
                                                          : HSA_STATUS_ERROR);
  // Importing has given all the access that there will be.
  if (allocation->import != Allocation::Import::No) return;
  std::vector<Word> gpus = gpusAmong(runtime, {agents, count});
  if (allocation->owner->isGpu() && std::ranges::count(gpus, allocation->owner->handle()) == 0)
    gpus.push_back(allocation->owner->handle());
  allocation->agents = std::move(gpus);
}

void lockTo(Runtime& runtime, Word address, Word size, const Word* agents, int count, const Word* pool,
            Word* agentAddress) {
  require(size != 0 && address != 0);
  output(agentAddress) = 0;
  require((agents == nullptr) == (count == 0) && count >= 0);
  const Part* memory = pool != nullptr ? &runtime.topology.get(Domain::Pool, *pool) : nullptr;
  require(memory == nullptr || memory->owner->isCpu(), kInvalidPool);
  std::vector<Word> gpus = count == 0 ? gpusAmong(runtime, runtime.topology.agents())
                                      : gpusAmong(runtime, {agents, static_cast<std::size_t>(count)});
  std::ranges::sort(gpus, {}, [&](Word gpu) { return runtime.topology.agent(gpu).ordinal; });
  gpus.erase(std::unique(gpus.begin(), gpus.end()), gpus.end());
  const std::shared_ptr<Allocation> allocation = runtime.memory.findAllocation(address);
  const bool allocated = allocation && allocation->start == address;
  require(gpus.empty() || !allocated || !runtime.rocr.refusesToLockAllocations, HSA_STATUS_ERROR);
  output(agentAddress) =
      gpus.empty() || allocated ? address : runtime.memory.lock(address, size, memory, std::move(gpus));
}

void lock(Runtime& runtime, Word address, Word size, const Word* agents, int count, Word* agentAddress) {
  lockTo(runtime, address, size, agents, count, nullptr, agentAddress);
}

void lockToPool(Runtime& runtime, Word address, Word size, const Word* agents, int count, Word pool,
                uint32_t flags, Word* agentAddress) {
  require(flags == 0);
  lockTo(runtime, address, size, agents, count, &pool, agentAddress);
}

void unlock(Runtime& runtime, Word address) { runtime.memory.unlock(address); }

// These differ from the pool's flags: extended fine grain is reported as plain fine grain, and locked memory
// never has the kernarg flag.
uint32_t globalFlagsOf(const Allocation& allocation) {
  constexpr Word kCoarse = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
  const Word ofPool = allocation.memory != nullptr
                          ? allocation.memory->memoryNumber(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)
                          : kCoarse;
  if ((ofPool & kCoarse) != 0 && !allocation.fineGrained) return kCoarse;
  const Word kernarg = allocation.locked ? 0 : ofPool & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
  return static_cast<uint32_t>(kernarg | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED);
}

struct KnownPointer {
  PointerInfo info;
  std::vector<Word> agents{};  // That have access.
};

uint32_t pointerTypeOf(const Allocation& allocation) {
  switch (allocation.import) {
    case Allocation::Import::ByHandle: return HSA_EXT_POINTER_TYPE_IPC;
    case Allocation::Import::ByDescriptor: return HSA_EXT_POINTER_TYPE_GRAPHICS;
    default: return allocation.locked ? HSA_EXT_POINTER_TYPE_LOCKED : HSA_EXT_POINTER_TYPE_HSA;
  }
}

KnownPointer describePointerInto(const Allocation& allocation) {
  return {{.type = pointerTypeOf(allocation),
           .agentBase = allocation.agentStart,
           .hostBase = allocation.start,
           .bytes = allocation.reportedSize(),
           .userData = allocation.userData,
           .owner = allocation.owner->handle(),
           .globalFlags = globalFlagsOf(allocation),
           .allocationFlags = allocation.executable ? kReportedAsExecutable : 0},
          allocation.agents};
}

std::optional<KnownPointer> describeVirtualPointer(const Runtime& runtime, Word address) {
  using enum RocrVersion::VirtualPointers;
  const VirtualMemory& vmem = runtime.virtualMemory;
  if (runtime.rocr.virtualPointers == Unknown || vmem.reservationOf(address, 1) == nullptr)
    return std::nullopt;
  const auto& [start, reservation] = *entryAtOrBelow(vmem.reservations, address);
  if (runtime.rocr.virtualPointers == ReservedByCpu) {
    return KnownPointer{{.type = kReservedPointer,
                         .agentBase = start,
                         .bytes = reservation.size,
                         .owner = runtime.topology.firstCpu().handle(),
                         .globalFlags = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED}};
  }
  if (!vmem.isMapped(address, 1))
    return KnownPointer{{.type = kReservedPointer, .hostBase = start, .bytes = reservation.size}};
  const VirtualMemory::Mapped& mapped = entryAtOrBelow(vmem.mapped, address)->second;
  Allocation backing;
  backing.memory = vmem.handles.get(mapped.handle).pool;
  // ROCr gives back the address itself as the base.
  KnownPointer known{{.type = kVirtualMemoryPointer,
                      .agentBase = address,
                      .hostBase = address,
                      .bytes = mapped.size,
                      .owner = backing.memory->owner->handle(),
                      .globalFlags = globalFlagsOf(backing)}};
  for (const Word agent : runtime.topology.agents()) {
    if (mapped.access.contains(agent) && mapped.access.at(agent) != 0) known.agents.push_back(agent);
  }
  return known;
}

void getPointerInfo(Runtime& runtime, Word address, uint32_t* info, void* (*allocate)(std::size_t),
                    uint32_t* count, Word** accessible) {
  require(address != 0 && output(info) != 0);
  const std::shared_ptr<Allocation> allocation = runtime.memory.find(address);
  const std::optional<KnownPointer> known =
      allocation ? describePointerInto(*allocation) : describeVirtualPointer(runtime, address);
  const bool hasAllFields = runtime.rocr.virtualPointers == RocrVersion::VirtualPointers::Distinct;
  PointerInfo answer = known ? known->info : PointerInfo{};
  answer.size =
      std::min<uint32_t>(output(info), hasAllFields ? sizeof answer : offsetof(PointerInfo, allocationFlags));
  answer.isRegistered = known && hasAllFields ? 1 : 0;
  std::memcpy(info, &answer, answer.size);
  if (!known || allocate == nullptr || count == nullptr || accessible == nullptr) return;
  const RuntimeUnlock unlocked(runtime.scheduler());
  *accessible = static_cast<Word*>(allocate(known->agents.size() * sizeof(Word)));
  require(*accessible != nullptr, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  *count = static_cast<uint32_t>(known->agents.size());
  std::ranges::copy(known->agents, *accessible);
}

void setUserData(Runtime& runtime, Word address, Word userData) {
  const std::shared_ptr<Allocation> allocation = runtime.memory.find(address);
  require(allocation && allocation->start == address);
  allocation->userData = userData;
}

void addNotifier(Runtime& runtime, void* address, hsa_amd_deallocation_callback_t callback, void* data) {
  require(address != nullptr && callback != nullptr);
  const std::shared_ptr<Allocation> allocation = runtime.memory.findByPage(toWord(address));
  require(allocation != nullptr, HSA_STATUS_ERROR_INVALID_ALLOCATION);
  allocation->notifiers.push_back({address, callback, data});
}

void removeNotifier(Runtime& runtime, void* address, hsa_amd_deallocation_callback_t callback) {
  const std::shared_ptr<Allocation> allocation = runtime.memory.findByPage(toWord(address));
  require(allocation && std::erase_if(allocation->notifiers, [&](const Allocation::Notifier& notifier) {
                          return notifier.address == address && notifier.callback == callback;
                        }) > 0);
}

// ROCr has never implemented migration.
void canMigrate(Runtime& runtime, Word from, Word to, bool* result) {
  require(result != nullptr);
  runtime.topology.get(Domain::Pool, from);
  runtime.topology.get(Domain::Pool, to);
  output(result) = false;
  throw Refusal{HSA_STATUS_ERROR_OUT_OF_RESOURCES};
}

void migrate(Runtime& runtime, Word address, Word pool, uint32_t flags) {
  require(address != 0 && flags == 0);
  runtime.topology.get(Domain::Pool, pool);
  throw Refusal{HSA_STATUS_ERROR_OUT_OF_RESOURCES};
}

}  // namespace

void bindMemoryApi(Bindings& bindings) {
  using enum FunctionId;
  bindings.bind<hsa_memory_allocate, allocateInRegion>();
  bindings.bind<hsa_amd_memory_pool_allocate, allocateInPool>();
  bindings.bind<hsa_memory_free, release>();
  bindings.bind<hsa_amd_memory_pool_free, release>();
  bindings.bind<hsa_memory_register, registerMemory>();
  bindings.bind<hsa_memory_deregister, deregisterMemory>();
  bindings.bind<hsa_memory_assign_agent, assignAgent>();
  bindings.bind<hsa_amd_agents_allow_access, allowAccess>();
  bindings.bind<hsa_amd_memory_lock, lock>();
  bindings.bind<hsa_amd_memory_lock_to_pool, lockToPool>();
  bindings.bind<hsa_amd_memory_unlock, unlock>();
  bindings.bind<hsa_amd_pointer_info, getPointerInfo>();
  bindings.bind<hsa_amd_pointer_info_set_userdata, setUserData>();
  bindings.bind<hsa_amd_register_deallocation_callback, addNotifier>();
  bindings.bind<hsa_amd_deregister_deallocation_callback, removeNotifier>();
  bindings.bind<hsa_amd_memory_pool_can_migrate, canMigrate>();
  bindings.bind<hsa_amd_memory_migrate, migrate>();
}

}  // namespace hsareplay::mock
