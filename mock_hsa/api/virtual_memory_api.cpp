// Virtual memory, and the attributes of shared virtual memory.
#include <sys/mman.h>
#include <unistd.h>

#include "mock_hsa/api/bindings.h"

namespace hsareplay::mock {
namespace {

using std::uint32_t;

struct AccessDescription {
  hsa_access_permission_t permission;
  Word agent;
};

void requireVirtualMemory(const Runtime& runtime) {
  constexpr Word kVirtualMemorySupported = 0x205;
  require(runtime.topology.system().number(Domain::System, kVirtualMemorySupported) != 0);
}

// The requested address is ignored, as ROCr may ignore it.
void reserveAligned(Runtime& runtime, Word* address, Word size, Word /*wish*/, Word alignment,
                    Word /*flags*/) {
  require(size != 0 && address != nullptr);
  requireVirtualMemory(runtime);
  alignment = std::max(alignment, kPageBytes);
  require(std::has_single_bit(alignment) && size % kPageBytes == 0 && size + alignment > size,
          HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  auto mapping = std::make_shared<Mapping>(Mapping::lazy(size + alignment));
  require(static_cast<bool>(*mapping), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  output(address) = (toWord(mapping->start()) + alignment - 1) & ~(alignment - 1);
  runtime.virtualMemory.reservations[output(address)] = {std::move(mapping), size};
}

void reserve(Runtime& runtime, Word* address, Word size, Word wish, Word flags) {
  reserveAligned(runtime, address, size, wish, 0, flags);
}

void unreserve(Runtime& runtime, Word address, Word size) {
  require(address != 0 && size != 0);
  VirtualMemory& vmem = runtime.virtualMemory;
  const auto found = vmem.reservations.find(address);
  require(found != vmem.reservations.end(), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  require(found->second.size == size);
  const auto inside = vmem.mapped.lower_bound(address);
  require(inside == vmem.mapped.end() || inside->first - address >= size, HSA_STATUS_ERROR_RESOURCE_FREE);
  vmem.reservations.erase(found);
}

void createHandle(Runtime& runtime, Word pool, Word size, uint32_t type, Word /*flags*/, Word* handle) {
  require(size != 0 && type <= 1 && pool != 0 && handle != nullptr);
  requireVirtualMemory(runtime);
  const Part* memory = runtime.topology.find(Domain::Pool, pool);
  if (memory == nullptr || !memory->owner->isGpu()) throw Refusal{HSA_STATUS_ERROR_INVALID_ARGUMENT};
  VirtualMemory& vmem = runtime.virtualMemory;
  require(size % kPageBytes == 0);
  if (!vmem.file) vmem.file = File(::memfd_create("hsareplay-vmem", MFD_CLOEXEC), "virtual memory");
  require(vmem.file && ::ftruncate(vmem.file.descriptor(), static_cast<off_t>(vmem.fileSize + size)) == 0,
          HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  runtime.memory.charge(*memory, size);
  const Word offset = std::exchange(vmem.fileSize, vmem.fileSize + size);
  output(handle) = toWord(&vmem.handles.add(
      std::make_unique<VirtualMemory::Handle>(VirtualMemory::Handle{memory, size, type, offset})));
}

void dropIfUnused(Runtime& runtime, Word handle) {
  VirtualMemory& vmem = runtime.virtualMemory;
  const VirtualMemory::Handle& memory = vmem.handles.get(handle);
  if (memory.references > 0 || memory.mappings > 0) return;
  if (!memory.shared) vmem.discardPrivatePages(memory);
  if (!memory.isImported) runtime.memory.refund(*memory.pool, memory.size);
  vmem.handles.erase(handle);
}

void releaseHandle(Runtime& runtime, Word handle) {
  unsigned& references = runtime.virtualMemory.handles.get(handle).references;
  require(references > 0, HSA_STATUS_ERROR_INVALID_ALLOCATION);
  --references;
  dropIfUnused(runtime, handle);
}

void retainHandle(Runtime& runtime, Word* handle, Word address) {
  require(address != 0 && handle != nullptr);
  VirtualMemory& vmem = runtime.virtualMemory;
  require(vmem.mapped.contains(address), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  output(handle) = vmem.mapped.at(address).handle;
  ++vmem.handles.get(output(handle)).references;
}

void getProperties(Runtime& runtime, Word handle, Word* pool, uint32_t* type) {
  require(pool != nullptr && type != nullptr);
  const VirtualMemory::Handle& memory = runtime.virtualMemory.handles.get(handle);
  output(pool) = memory.pool->handle();
  output(type) = static_cast<uint32_t>(memory.type);
}

void mapOver(Word address, Word size, int flags, int descriptor, Word offset) {
  require(::mmap(toPointer<void>(address), size, PROT_READ | PROT_WRITE, flags | MAP_FIXED | MAP_NORESERVE,
                 descriptor, static_cast<off_t>(offset)) != MAP_FAILED,
          HSA_STATUS_ERROR_OUT_OF_RESOURCES);
}

void map(Runtime& runtime, Word address, Word size, Word offset, Word handle, Word /*flags*/) {
  require(address != 0 && size != 0);
  VirtualMemory& vmem = runtime.virtualMemory;
  VirtualMemory::Handle* memory = vmem.handles.find(handle);
  if (memory == nullptr || vmem.reservationOf(address, size) == nullptr)
    throw Refusal{HSA_STATUS_ERROR_INVALID_ARGUMENT};
  require((address | size | offset) % kPageBytes == 0);
  const auto after = vmem.mapped.lower_bound(address + size);
  require(after == vmem.mapped.begin() || std::prev(after)->first + std::prev(after)->second.size <= address);
  require(liesWithin(offset, size, 0, memory->size), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  if (memory->shared) {
    memory->shared->mapOver(address, size, offset);
  } else {
    mapOver(address, size, MAP_SHARED, vmem.file.descriptor(), memory->fileOffset + offset);
  }
  vmem.mapped[address] = {size, handle, offset};
  ++memory->mappings;
}

void unmap(Runtime& runtime, Word address, Word size) {
  require(address != 0 && size != 0);
  VirtualMemory& vmem = runtime.virtualMemory;
  const bool takesSeveral = runtime.rocr.unmapsSeveralMappings;
  Word covered = 0;
  do {
    require(vmem.mapped.contains(address + covered), HSA_STATUS_ERROR_INVALID_ALLOCATION);
    covered += vmem.mapped.at(address + covered).size;
  } while (takesSeveral && covered < size);
  require(covered == size,
          takesSeveral ? HSA_STATUS_ERROR_INVALID_ALLOCATION : HSA_STATUS_ERROR_INVALID_ARGUMENT);
  mapOver(address, size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (Word done = 0; done < size;) {
    const VirtualMemory::Mapped gone = std::move(vmem.mapped.extract(address + done).mapped());
    done += gone.size;
    --vmem.handles.get(gone.handle).mappings;
    dropIfUnused(runtime, gone.handle);
  }
}

void setAccess(Runtime& runtime, Word address, Word size, const AccessDescription* descriptions, Word count) {
  require(address != 0 && descriptions != nullptr && count != 0);
  for (const AccessDescription& description : std::span(descriptions, count))
    runtime.topology.agent(description.agent);
  VirtualMemory& vmem = runtime.virtualMemory;
  require(vmem.reservationOf(address, size) != nullptr);
  // Nothing changes unless mappings cover the range exactly.
  std::vector<VirtualMemory::Mapped*> tiles;
  for (Word done = 0; done < size; done += tiles.back()->size) {
    require(vmem.mapped.contains(address + done), HSA_STATUS_ERROR_INVALID_ALLOCATION);
    tiles.push_back(&vmem.mapped.at(address + done));
    require(tiles.back()->size <= size - done);
  }
  for (const auto& [permission, agent] : std::span(descriptions, count)) {
    for (VirtualMemory::Mapped* tile : tiles) tile->access[agent] = permission;
  }
}

void getAccess(Runtime& runtime, Word address, hsa_access_permission_t* permission, Word agent) {
  require(address != 0 && permission != nullptr);
  output(permission) = {};
  require(runtime.virtualMemory.isMapped(address, 1), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  runtime.topology.gpu(agent);
  output(permission) = entryAtOrBelow(runtime.virtualMemory.mapped, address)->second.access[agent];
}

bool isAccessAttribute(Word attribute) {
  return attribute >= HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE && attribute <= HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS;
}

void requireSvm(const Runtime& runtime) {
  require(runtime.topology.system().number(Domain::System, HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED) != 0,
          HSA_STATUS_ERROR);
}

// The attributes are kept to be read back. All memory is the host's, so nothing migrates.
void setSvmAttributes(Runtime& runtime, Word address, Word size, const hsa_amd_svm_attribute_pair_t* pairs,
                      Word count) {
  require(count == 0 || pairs != nullptr);
  for (const auto& pair : std::span(pairs, count)) {
    if (isAccessAttribute(pair.attribute)) {
      runtime.topology.agent(pair.value);
    } else {
      require(pair.attribute <= runtime.rocr.lastSvmAttribute &&
              pair.attribute != HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION);
    }
  }
  requireSvm(runtime);
  for (const auto& pair : std::span(pairs, count)) {
    runtime.svmSettings.remove_if([&](const SvmSetting& old) {
      return old.address == address && old.size == size && old.attribute == pair.attribute &&
             (!isAccessAttribute(old.attribute) || old.value == pair.value);
    });
    runtime.svmSettings.push_front({address, size, pair.attribute, pair.value});
  }
}

void getSvmAttributes(Runtime& runtime, Word address, Word /*size*/, hsa_amd_svm_attribute_pair_t* pairs,
                      Word count) {
  require(count == 0 || pairs != nullptr);
  for (const auto& pair : std::span(pairs, count))
    require(pair.attribute <= HSA_AMD_SVM_ATTRIB_READ_MOSTLY ||
            pair.attribute == HSA_AMD_SVM_ATTRIB_ACCESS_QUERY);
  requireSvm(runtime);
  for (auto& pair : std::span(pairs, count)) {
    const bool asksAccess = pair.attribute == HSA_AMD_SVM_ATTRIB_ACCESS_QUERY;
    const auto latest = std::ranges::find_if(runtime.svmSettings, [&](const SvmSetting& setting) {
      return address - setting.address < setting.size &&
             (asksAccess ? isAccessAttribute(setting.attribute) && setting.value == pair.value
                         : setting.attribute == pair.attribute);
    });
    const bool found = latest != runtime.svmSettings.end();
    if (asksAccess) {
      const Word byDefault = runtime.topology.agent(pair.value).isCpu() ? HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE
                                                                        : HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS;
      pair.attribute = found ? latest->attribute : byDefault;
    } else {
      pair.value = found ? latest->value : 0;
    }
  }
}

}  // namespace

void bindVirtualMemoryApi(Bindings& bindings) {
  using enum FunctionId;
  bindings.bind<hsa_amd_vmem_address_reserve, reserve>();
  bindings.bind<hsa_amd_vmem_address_reserve_align, reserveAligned>();
  bindings.bind<hsa_amd_vmem_address_free, unreserve>();
  bindings.bind<hsa_amd_vmem_handle_create, createHandle>();
  bindings.bind<hsa_amd_vmem_handle_release, releaseHandle>();
  bindings.bind<hsa_amd_vmem_retain_alloc_handle, retainHandle>();
  bindings.bind<hsa_amd_vmem_get_alloc_properties_from_handle, getProperties>();
  bindings.bind<hsa_amd_vmem_map, map>();
  bindings.bind<hsa_amd_vmem_unmap, unmap>();
  bindings.bind<hsa_amd_vmem_set_access, setAccess>();
  bindings.bind<hsa_amd_vmem_get_access, getAccess>();
  bindings.bind<hsa_amd_svm_attributes_set, setSvmAttributes>();
  bindings.bind<hsa_amd_svm_attributes_get, getSvmAttributes>();
}

}  // namespace hsareplay::mock
