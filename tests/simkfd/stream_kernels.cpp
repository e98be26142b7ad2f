// HIP's kernels behind hipStreamWriteValue and hipStreamWaitValue. A stream can hang on those, so they take
// effect here. They are recognised by name, in the symbol table of the loaded code.
#include <elf.h>

#include <cstring>
#include <set>

#include "simkfd.h"

namespace simkfd {
namespace {

template <class T>
const T* mappedAt(uint64_t address, uint64_t count = 1) {
  return static_cast<const T*>(tryTranslate(address, count * sizeof(T)));
}

// The first segment of a code object holds its ELF header, its symbols and its descriptors.
uint64_t loadBaseOf(uint64_t kernelObject) {
  constexpr uint64_t kCodePageBytes = 4096;
  for (uint64_t page = kernelObject - kernelObject % kCodePageBytes;; page -= kCodePageBytes) {
    const auto* header = mappedAt<Elf64_Ehdr>(page);
    if (header == nullptr) return 0;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0) return page;
  }
}

// The address that a tag of the dynamic section gives, or 0.
uint64_t dynamicAddress(uint64_t base, Elf64_Sxword tag) {
  const Elf64_Ehdr& header = *mappedAt<Elf64_Ehdr>(base);
  const auto* segments = mappedAt<Elf64_Phdr>(base + header.e_phoff, header.e_phnum);
  for (unsigned i = 0; segments != nullptr && i < header.e_phnum; ++i) {
    const uint64_t count = segments[i].p_type == PT_DYNAMIC ? segments[i].p_filesz / sizeof(Elf64_Dyn) : 0;
    const auto* entries = mappedAt<Elf64_Dyn>(base + segments[i].p_vaddr, count);
    for (uint64_t entry = 0; entries != nullptr && entry < count; ++entry) {
      if (entries[entry].d_tag == tag) return base + entries[entry].d_un.d_ptr;
    }
  }
  return 0;
}

StreamKernel lookUpStreamKernel(uint64_t kernelObject) {
  const uint64_t base = loadBaseOf(kernelObject);
  // The hash table's second word is the number of symbols.
  const auto* hash = base != 0 ? mappedAt<Elf64_Word>(dynamicAddress(base, DT_HASH), 2) : nullptr;
  const auto* symbols =
      hash != nullptr ? mappedAt<Elf64_Sym>(dynamicAddress(base, DT_SYMTAB), hash[1]) : nullptr;
  for (Elf64_Word i = 0; symbols != nullptr && i < hash[1]; ++i) {
    if (base + symbols[i].st_value != kernelObject) continue;
    const auto isNamed = [&](std::string_view name) {
      const char* found = mappedAt<char>(dynamicAddress(base, DT_STRTAB) + symbols[i].st_name, name.size());
      return found != nullptr && name == std::string_view(found, name.size());
    };
    if (isNamed("__amd_rocclr_streamOpsWrite.kd")) return StreamKernel::Write;
    if (isNamed("__amd_rocclr_streamOpsWait.kd")) return StreamKernel::Wait;
  }
  return StreamKernel::None;
}

struct StreamArguments {
  uint64_t narrow;  // The address of 32 bits, or 0.
  uint64_t wide;
  uint64_t value;
};

struct WaitArguments : StreamArguments {
  uint64_t comparison;
  uint64_t mask;
};

// A replay's stand-in kernels have the same names, and arguments that point nowhere.
template <class T>
T* placeAt(uint64_t address) {
  return address % sizeof(T) == 0 ? static_cast<T*>(tryTranslate(address, sizeof(T))) : nullptr;
}

template <class T>
bool isThere(uint64_t address, const WaitArguments& wait) {
  const T* place = placeAt<T>(address);
  if (place == nullptr) return true;
  const T found = __atomic_load_n(place, __ATOMIC_ACQUIRE);
  const T value = wait.value;
  const T mask = wait.mask;
  switch (wait.comparison) {
    case 0: return (found & mask) >= value;
    case 1: return (found & mask) == value;
    case 2: return (found & mask & value) != 0;
    case 3: return (~(found | value) & mask) != 0;
    default: return true;
  }
}

}  // namespace

StreamKernel streamKernelAt(uint64_t kernelObject) {
  static auto& others = *new std::set<uint64_t>;
  if (others.contains(kernelObject)) return StreamKernel::None;
  const StreamKernel kind = lookUpStreamKernel(kernelObject);
  if (kind == StreamKernel::None) others.insert(kernelObject);
  return kind;
}

void writeStreamValue(uint64_t kernarg) {
  const auto* write = mappedAt<StreamArguments>(kernarg);
  if (write == nullptr) return;
  if (auto* narrow = placeAt<uint32_t>(write->narrow)) {
    __atomic_store_n(narrow, write->value, __ATOMIC_RELEASE);
  } else if (auto* wide = placeAt<uint64_t>(write->wide)) {
    __atomic_store_n(wide, write->value, __ATOMIC_RELEASE);
  }
}

bool hasStreamValue(uint64_t kernarg) {
  const auto* wait = mappedAt<WaitArguments>(kernarg);
  if (wait == nullptr) return true;
  return wait->narrow != 0 ? isThere<uint32_t>(wait->narrow, *wait) : isThere<uint64_t>(wait->wide, *wait);
}

}  // namespace simkfd
