#include "agents/hsa/kernels.h"

#include <fmt/core.h>
#include <hsa/hsa_ven_amd_loader.h>

#include "os/text/printable.h"

namespace hsareplay::agents {

std::string Kernel::resourceCells(const DispatchSizes& sizes, const Device& gpu) const {
  return fmt::format("{},{},{},{},{}", lds(sizes), sizes.privateBytes, resources.ordinaryVgprs(gpu.processor),
                     resources.accumulationVgprs, resources.sgprs);
}

void Kernels::loaded(Word executable) {
  const std::vector<Word> all =
      collect(api_, FunctionId::hsa_ven_amd_loader_executable_iterate_loaded_code_objects, executable);
  if (all.empty()) return;
  const auto get = [&](Word attribute) {
    return api_.attribute<FunctionId::hsa_ven_amd_loader_loaded_code_object_get_info>(all.back(), attribute);
  };
  Code code;
  code.base = get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE);
  code.size = get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE);
  code.device = get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT);
  if (const Word start = get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE)) {
    const Bytes image(toPointer<const std::uint8_t>(start),
                      get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE));
    code.metadata = metadataOfCodeObject(image);
    if (keepsCode_) code.image = std::make_shared<Buffer>(image.begin(), image.end());
  }
  const std::lock_guard lock(mutex_);
  executables_[executable].code.push_back(std::move(code));
}

std::shared_ptr<Kernel> Kernels::describe(Word symbol, Word kernelObject, const Code& code,
                                          Processor processor) const {
  std::string name(api_.attribute<FunctionId::hsa_executable_symbol_get_info>(
                       symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH),
                   '\0');
  api_.call<FunctionId::hsa_executable_symbol_get_info>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name.data());
  auto kernel = std::make_shared<Kernel>(
      Kernel{.symbol = std::string(kernelNameOf(name)), .image = code.image, .codeBase = code.base});
  // The descriptor itself may be in memory that the host cannot read.
  const std::uint8_t* descriptor = nullptr;
  if (api_.call<FunctionId::hsa_ven_amd_loader_query_host_address>(kernelObject, &descriptor) !=
      HSA_STATUS_SUCCESS)
    return kernel;
  const auto metadata = code.metadata.find(name);
  kernel->resources = KernelResources::of(
      processor, {descriptor, name.ends_with(".kd") ? kDescriptorBytes : kLegacyDescriptorBytes},
      metadata != code.metadata.end() ? metadata->second.get() : nullptr);
  return kernel;
}

void Kernels::frozen(Word executable, const std::vector<Device>& devices) {
  std::unique_lock lock(mutex_);
  const std::vector<Code> all = std::exchange(executables_[executable].code, {});
  lock.unlock();

  std::vector<std::pair<Word, std::shared_ptr<Kernel>>> found;
  for (const Word symbol : collect(api_, FunctionId::hsa_executable_iterate_symbols, executable)) {
    const auto get = [&](Word attribute) {
      return api_.attribute<FunctionId::hsa_executable_symbol_get_info>(symbol, attribute);
    };
    if (get(HSA_EXECUTABLE_SYMBOL_INFO_TYPE) != HSA_SYMBOL_KIND_KERNEL) continue;
    const Word address = get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
    const auto code =
        std::ranges::find_if(all, [&](const Code& one) { return address - one.base < one.size; });
    if (code == all.end()) continue;
    const auto device = std::ranges::find(devices, code->device, &Device::handle);
    found.emplace_back(
        address, describe(symbol, address, *code, device != devices.end() ? device->processor : Processor{}));
  }

  lock.lock();
  for (auto& [address, kernel] : found) {
    kernel->id = ++lastId_;
    executables_[executable].kernelObjects.push_back(address);
    kernels_[address] = std::move(kernel);
  }
}

void Kernels::forget(Word executable) {
  const std::lock_guard lock(mutex_);
  if (const auto known = executables_.extract(executable)) {
    for (const Word address : known.mapped().kernelObjects) kernels_.erase(address);
  }
}

void Kernels::clear() {
  const std::lock_guard lock(mutex_);
  executables_.clear();
  kernels_.clear();
}

std::shared_ptr<const Kernel> Kernels::at(Word kernelObject) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Kernel>& kernel = kernels_[kernelObject];
  if (!kernel) kernel = std::make_shared<Kernel>(Kernel{.symbol = "<UnknownKernelName>"});
  if (kernel->name.empty()) {
    kernel->name = settings_.demangles ? demangle(kernel->symbol) : kernel->symbol;
    kernel->isKept = isAmong(kernel->symbol, settings_.keptKernels);
  }
  return kernel;
}

}  // namespace hsareplay::agents
