// Virtual memory, and the attributes of shared virtual memory.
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
  output(address) = runtime.virtualMemory.reserve(size, alignment);
}

void reserve(Runtime& runtime, Word* address, Word size, Word wish, Word flags) {
  reserveAligned(runtime, address, size, wish, 0, flags);
}

void unreserve(Runtime& runtime, Word address, Word size) {
  require(address != 0 && size != 0);
  runtime.virtualMemory.unreserve(address, size);
}

void createHandle(Runtime& runtime, Word pool, Word size, uint32_t type, Word /*flags*/, Word* handle) {
  require(size != 0 && type <= 1 && pool != 0 && handle != nullptr);
  requireVirtualMemory(runtime);
  const Part* memory = runtime.topology.find(Domain::Pool, pool);
  if (memory == nullptr || !memory->owner->isGpu()) throw Refusal{HSA_STATUS_ERROR_INVALID_ARGUMENT};
  output(handle) = runtime.virtualMemory.create(*memory, size, type);
}

void releaseHandle(Runtime& runtime, Word handle) { runtime.virtualMemory.release(handle); }

void retainHandle(Runtime& runtime, Word* handle, Word address) {
  require(address != 0 && handle != nullptr);
  output(handle) = runtime.virtualMemory.retain(address);
}

void getProperties(Runtime& runtime, Word handle, Word* pool, uint32_t* type) {
  require(pool != nullptr && type != nullptr);
  const VirtualMemory::Handle& memory = runtime.virtualMemory.get(handle);
  output(pool) = memory.pool->handle();
  output(type) = static_cast<uint32_t>(memory.type);
}

void map(Runtime& runtime, Word address, Word size, Word offset, Word handle, Word /*flags*/) {
  require(address != 0 && size != 0);
  runtime.virtualMemory.map(address, size, offset, handle);
}

void unmap(Runtime& runtime, Word address, Word size) {
  require(address != 0 && size != 0);
  runtime.virtualMemory.unmap(address, size);
}

void setAccess(Runtime& runtime, Word address, Word size, const AccessDescription* descriptions, Word count) {
  require(address != 0 && descriptions != nullptr && count != 0);
  for (const AccessDescription& description : std::span(descriptions, count))
    runtime.topology.agent(description.agent);
  for (const AccessDescription& description : std::span(descriptions, count))
    runtime.virtualMemory.setAccess(address, size, description.agent, description.permission);
}

void getAccess(Runtime& runtime, Word address, hsa_access_permission_t* permission, Word agent) {
  require(address != 0 && permission != nullptr);
  output(permission) = {};
  const hsa_access_permission_t granted = runtime.virtualMemory.access(address, agent);
  runtime.topology.gpu(agent);
  output(permission) = granted;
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
      const Word byDefault = runtime.topology.agent(pair.value).isGpu() ? HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS
                                                                        : HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE;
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
