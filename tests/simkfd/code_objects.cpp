#include "code_objects.h"

#include <elf.h>

#include <cstring>

#include "simkfd.h"

namespace simkfd {
namespace {

using namespace hsareplay;

template <class T>
std::span<const T> arrayAt(uint64_t address, uint64_t count = 1) {
  const auto* first = static_cast<const T*>(tryTranslate(address, count * sizeof(T)));
  return {first, first != nullptr ? count : 0};
}

uint64_t loadBaseOf(uint64_t kernelObject) {
  for (uint64_t page = kernelObject - kernelObject % kPageBytes;; page -= kPageBytes) {
    const std::span header = arrayAt<Elf64_Ehdr>(page);
    if (header.empty()) return 0;
    if (memcmp(header[0].e_ident, ELFMAG, SELFMAG) == 0) return page;
  }
}

std::span<const Elf64_Phdr> segmentsOf(uint64_t base) {
  const std::span header = arrayAt<Elf64_Ehdr>(base);
  if (header.empty()) return {};
  return arrayAt<Elf64_Phdr>(base + header[0].e_phoff, header[0].e_phnum);
}

// The address that a tag of the dynamic section gives, or 0.
uint64_t dynamicAddress(uint64_t base, Elf64_Sxword tag) {
  for (const Elf64_Phdr& segment : segmentsOf(base)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const Elf64_Dyn& entry :
         arrayAt<Elf64_Dyn>(base + segment.p_vaddr, segment.p_filesz / sizeof(Elf64_Dyn))) {
      if (entry.d_tag == tag) return base + entry.d_un.d_ptr;
    }
  }
  return 0;
}

// Kernel descriptors are among them.
std::vector<HostKernelDevice::Variable> objectsIn(uint64_t base) {
  // The hash table's second word is the number of symbols.
  const std::span hash = arrayAt<Elf64_Word>(dynamicAddress(base, DT_HASH), 2);
  if (hash.empty()) return {};
  const uint64_t names = dynamicAddress(base, DT_STRTAB);
  std::vector<HostKernelDevice::Variable> objects;
  for (const Elf64_Sym& symbol : arrayAt<Elf64_Sym>(dynamicAddress(base, DT_SYMTAB), hash[1])) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF)
      objects.push_back({stringOf(viewFrom(names + symbol.st_name)), base + symbol.st_value, symbol.st_size});
  }
  return objects;
}

MetadataBySymbol metadataIn(uint64_t base) {
  const std::span segments = segmentsOf(base);
  const auto first = std::ranges::find(segments, Elf64_Word{PT_LOAD}, &Elf64_Phdr::p_type);
  if (first == segments.end()) return {};
  return metadataOfCodeObject(arrayAt<uint8_t>(base, first->p_filesz));
}

struct LoadedCode {
  std::map<uint64_t, MetadataBySymbol> metadataByBase;
  std::map<uint64_t, std::shared_ptr<const LoadedKernel>> kernels;
};

LoadedCode& loadedCode() {
  static auto& instance = *new LoadedCode;
  return instance;
}

std::shared_ptr<const LoadedKernel> lookUpKernel(uint64_t kernelObject) {
  constexpr size_t kKernargSizeWord = 2;
  const uint64_t base = loadBaseOf(kernelObject);
  const std::vector objects = objectsIn(base);
  const auto found = std::ranges::find(objects, kernelObject, &HostKernelDevice::Variable::address);
  const std::span descriptor = arrayAt<uint32_t>(kernelObject, kKernargSizeWord + 1);
  if (found == objects.end() || descriptor.empty()) return nullptr;
  const auto [known, isNew] = loadedCode().metadataByBase.try_emplace(base);
  if (isNew) known->second = metadataIn(base);
  const std::shared_ptr<const KernelMetadata> metadata = known->second[std::string(found->symbol)];
  const KernelName name(found->symbol);
  return std::make_shared<LoadedKernel>(
      LoadedKernel{name,
                   {std::string(kernelNameOf(found->symbol)), name.demangled(), metadata,
                    std::max(descriptor[kKernargSizeWord], metadata ? metadata->kernargSize : 0)}});
}

}  // namespace

std::shared_ptr<const LoadedKernel> kernelAt(uint64_t kernelObject) {
  const auto [known, isNew] = loadedCode().kernels.try_emplace(kernelObject);
  if (isNew) known->second = lookUpKernel(kernelObject);
  return known->second;
}

std::vector<HostKernelDevice::Variable> variablesBeside(uint64_t kernelObject) {
  return objectsIn(loadBaseOf(kernelObject));
}

void forgetLoadedCode() { loadedCode() = {}; }

}  // namespace simkfd
