// Memory and signals that processes share, by IPC handles and by descriptors. Handles behave as the driver's
// own do, which ROCr uses unless HSA_ENABLE_IPC_MODE_LEGACY is 0.
#include <unistd.h>

#include "mock_hsa/api/bindings.h"

namespace hsareplay::mock {
namespace {

using std::uint32_t;
using Import = Allocation::Import;

Word nodeOf(const Part& agent) { return agent.number(Domain::Agent, HSA_AGENT_INFO_NODE); }

SharedBuffer::Description describeBuffer(const Part& pool, Word size) {
  return {.size = roundUpToPage(size),
          .ownerNode = nodeOf(*pool.owner),
          .poolFlags = pool.memoryNumber(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)};
}

// The owner's pool that is most like the exporter's. Null if this process does not have the owner.
const Part* poolOf(const Runtime& runtime, const SharedBuffer::Description& buffer) {
  const Part* best = nullptr;
  for (const Word handle : runtime.topology.agents()) {
    const Part& agent = runtime.topology.agent(handle);
    if (nodeOf(agent) != buffer.ownerNode || !agent.parts.contains(Domain::Pool)) continue;
    for (const Word candidate : agent.parts.at(Domain::Pool)) {
      const Part& pool = runtime.topology.get(Domain::Pool, candidate);
      if (pool.memoryNumber(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED) == 0) continue;
      if (pool.memoryNumber(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) == buffer.poolFlags) return &pool;
      if (best == nullptr) best = &pool;
    }
  }
  return best;
}

// The pages move, so a write that another thread of the program makes at this very moment can be lost.
const SharedBuffer& share(Runtime& runtime, Allocation& allocation) {
  if (allocation.shared) return *allocation.shared;
  SharedBuffer::Description description = describeBuffer(*allocation.memory, allocation.size);
  description.fineGrained = allocation.fineGrained;
  std::shared_ptr<SharedBuffer> buffer = runtime.context.sharedBuffers().create(description);
  buffer->replace(allocation.start);
  return *(allocation.shared = std::move(buffer));
}

// All the GPUs if `agents` is empty.
Allocation& import(Runtime& runtime, std::shared_ptr<SharedBuffer> buffer, Import how,
                   std::span<const Word> agents) {
  const Part* pool = poolOf(runtime, buffer->description());
  Allocation& allocation = runtime.memory.import(std::move(buffer), how, pool);
  for (const Word agent : runtime.topology.agents()) {
    if (runtime.topology.agent(agent).isGpu() && (agents.empty() || std::ranges::count(agents, agent) > 0))
      allocation.agents.push_back(agent);
  }
  return allocation;
}

// The program's structure has the alignment of 32 bits only.
IpcHandle handleAt(const void* given) {
  require(given != nullptr);
  IpcHandle handle{};
  std::memcpy(handle.data(), given, sizeof handle);
  return handle;
}

void createMemoryHandle(Runtime& runtime, Word address, Word size, void* handle) {
  require(address != 0 && handle != nullptr);
  const std::shared_ptr<Allocation> allocation = runtime.memory.findAllocation(address);
  require(allocation && allocation->start == address);
  const Word whole = allocation->reportedSize();
  require(size == whole || (runtime.rocr.exportsRoundedSizes && size == roundUpToPage(whole)));
  // The driver does not export pageable memory, which the host's pools give. A recorded one may have had
  // none.
  require(!allocation->owner->isCpu() || allocation->shared || runtime.context.thread().repeatsTrace);
  put(handle, share(runtime, *allocation).handle());
}

void attachMemory(Runtime& runtime, const void* handle, Word size, uint32_t count, const Word* agents,
                  Word* address) {
  require(address != nullptr && (count == 0 || agents != nullptr));
  for (const Word agent : std::span(agents, count)) runtime.topology.agent(agent);
  std::shared_ptr<SharedBuffer> buffer = runtime.context.sharedBuffers().attach(handleAt(handle));
  require(buffer != nullptr);
  Allocation& allocation = import(runtime, std::move(buffer), Import::ByHandle, {agents, count});
  allocation.attachedSize = std::min(size, allocation.size);
  output(address) = allocation.start;
}

void detachMemory(Runtime& runtime, Word address) {
  require(address != 0);
  // With SVM, the thunk takes an address that it does not know for the program's own memory.
  require(runtime.memory.dropImport(address) ||
          (!runtime.memory.findAllocation(address) &&
           runtime.topology.system().number(Domain::System, HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED) != 0));
}

void createSignalHandle(Runtime& runtime, Word handle, void* shared) {
  require(shared != nullptr);
  Signal& signal = runtime.signals.get(handle);
  require(signal.canBeShared);
  put(shared, runtime.signals.share(signal, nodeOf(runtime.topology.firstCpu())).handle());
}

void attachSignal(Runtime& runtime, const void* shared, Word* handle) {
  require(handle != nullptr);
  std::shared_ptr<SharedBuffer> buffer = runtime.context.sharedBuffers().attach(handleAt(shared));
  require(buffer && buffer->description().isSignal);
  output(handle) = runtime.signals.attach(std::move(buffer)).handle();
}

bool hostCanReach(const Runtime& runtime, const Part& pool) {
  hsa_amd_memory_pool_access_t access{};
  runtime.topology.answerLink(runtime.topology.firstCpu(), pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS,
                              &access);
  return access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
}

void exportDmabufWithFlags(Runtime& runtime, Word address, Word size, int* descriptor, Word* offset,
                           Word flags) {
  constexpr Word kDmabufSupported = 0x204;
  constexpr Word kMappedOverPcie = 1;
  constexpr Word kNotSupported = 47;
  require(address != 0 && descriptor != nullptr && offset != nullptr && size != 0);
  const std::shared_ptr<Allocation> allocation = runtime.memory.findByPage(address);
  require(allocation && allocation->import == Import::No &&
              liesWithin(address, size, allocation->start, roundUpToPage(allocation->size)),
          HSA_STATUS_ERROR_INVALID_ALLOCATION);
  require(allocation->owner->isGpu(), HSA_STATUS_ERROR_INVALID_AGENT);
  require((flags & kMappedOverPcie) == 0 || hostCanReach(runtime, *allocation->memory),
          fromWord<hsa_status_t>(kNotSupported));
  require(runtime.topology.system().number(Domain::System, kDmabufSupported) != 0, HSA_STATUS_ERROR);
  output(descriptor) = share(runtime, *allocation).openDescriptor().release();
  output(offset) = address - allocation->start;
}

void exportDmabuf(Runtime& runtime, Word address, Word size, int* descriptor, Word* offset) {
  exportDmabufWithFlags(runtime, address, size, descriptor, offset, 0);
}

void closeDmabuf(Runtime& /*runtime*/, int descriptor) {
  require(::close(descriptor) == 0, HSA_STATUS_ERROR_RESOURCE_FREE);
}

void mapDmabuf(Runtime& runtime, uint32_t count, const Word* agents, int descriptor, uint32_t flags,
               Word* size, Word* address, Word* metadataSize, Word* metadata) {
  require(agents != nullptr && size != nullptr && address != nullptr && flags == 0 && count != 0);
  for (const Word agent : std::span(agents, count)) runtime.topology.agent(agent);
  std::shared_ptr<SharedBuffer> buffer = SharedBuffers::import(descriptor);
  require(buffer != nullptr, HSA_STATUS_ERROR);
  const Allocation& allocation = import(runtime, std::move(buffer), Import::ByDescriptor, {agents, count});
  output(size) = allocation.size;
  output(address) = allocation.start;
  if (metadataSize != nullptr) *metadataSize = 0;
  if (metadata != nullptr) *metadata = 0;
}

// A dmabuf knows its own size.
void mapDmabufWithSize(Runtime& runtime, uint32_t count, const Word* agents, int descriptor, uint32_t flags,
                       Word /*sizeHint*/, Word* size, Word* address, Word* metadataSize, Word* metadata) {
  mapDmabuf(runtime, count, agents, descriptor, flags, size, address, metadataSize, metadata);
}

// ROCr ignores a failure.
void unmapDmabuf(Runtime& runtime, Word address) { runtime.memory.dropImport(address); }

void moveToSharedBuffer(Runtime& runtime, Word handle, VirtualMemory::Handle& memory) {
  const VirtualMemory& vmem = runtime.virtualMemory;
  SharedBuffer::Description description = describeBuffer(*memory.pool, memory.size);
  description.handleType = memory.type;
  std::shared_ptr<SharedBuffer> buffer = runtime.context.sharedBuffers().create(description);
  const auto seek = [&](Word from, int what) {
    const auto found = static_cast<Word>(::lseek(vmem.file.descriptor(), static_cast<off_t>(from), what));
    return std::min(found, memory.fileOffset + memory.size);
  };
  for (Word data = seek(memory.fileOffset, SEEK_DATA); data < memory.fileOffset + memory.size;) {
    const Word hole = seek(data, SEEK_HOLE);
    vmem.file.readAt(data,
                     {toPointer<std::uint8_t>(buffer->start() + data - memory.fileOffset), hole - data});
    data = seek(hole, SEEK_DATA);
  }
  for (const auto& [address, mapped] : vmem.mapped) {
    if (mapped.handle == handle) buffer->mapOver(address, mapped.size, mapped.offset);
  }
  vmem.discardPrivatePages(memory);
  memory.shared = std::move(buffer);
}

void exportVirtualMemory(Runtime& runtime, int* descriptor, Word handle, Word /*flags*/) {
  output(descriptor) = -1;
  VirtualMemory::Handle& memory = runtime.virtualMemory.handles.get(handle);
  if (!memory.shared) moveToSharedBuffer(runtime, handle, memory);
  output(descriptor) = memory.shared->openDescriptor().release();
}

void importVirtualMemory(Runtime& runtime, int descriptor, Word* handle) {
  require(handle != nullptr && descriptor >= 0);
  std::shared_ptr<SharedBuffer> buffer = SharedBuffers::import(descriptor);
  if (!buffer) throw Refusal{HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS};
  const SharedBuffer::Description description = buffer->description();
  const Part* pool = poolOf(runtime, description);
  require(pool != nullptr, HSA_STATUS_ERROR_INVALID_ALLOCATION);
  output(handle) = toWord(&runtime.virtualMemory.handles.add(
      std::make_unique<VirtualMemory::Handle>(VirtualMemory::Handle{.pool = pool,
                                                                    .size = description.size,
                                                                    .type = description.handleType,
                                                                    .shared = std::move(buffer),
                                                                    .isImported = true})));
}

}  // namespace

void bindSharingApi(Bindings& bindings) {
  using enum FunctionId;
  bindings.bind<hsa_amd_ipc_memory_create, createMemoryHandle>();
  bindings.bind<hsa_amd_ipc_memory_attach, attachMemory>();
  bindings.bind<hsa_amd_ipc_memory_detach, detachMemory>();
  bindings.bind<hsa_amd_ipc_signal_create, createSignalHandle>();
  bindings.bind<hsa_amd_ipc_signal_attach, attachSignal>();
  bindings.bind<hsa_amd_portable_export_dmabuf, exportDmabuf>();
  bindings.bind<hsa_amd_portable_export_dmabuf_v2, exportDmabufWithFlags>();
  bindings.bind<hsa_amd_portable_close_dmabuf, closeDmabuf>();
  bindings.bind<hsa_amd_interop_map_buffer, mapDmabuf>();
  bindings.bind<hsa_amd_interop_map_buffer_with_size, mapDmabufWithSize>();
  bindings.bind<hsa_amd_interop_unmap_buffer, unmapDmabuf>();
  bindings.bind<hsa_amd_vmem_export_shareable_handle, exportVirtualMemory>();
  bindings.bind<hsa_amd_vmem_import_shareable_handle, importVirtualMemory>();
}

}  // namespace hsareplay::mock
