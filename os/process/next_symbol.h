// dlsym(RTLD_NEXT) without the dynamic loader's help.
//
// Before glibc 2.34, a thread's first dlsym calls calloc. An allocator that locks, or makes a system call,
// through an interposed function would then enter itself. This search only reads the loaded symbol tables.
#pragma once

#include <link.h>

#include <cstdint>
#include <string_view>

namespace hsareplay {

// The default version of a function that the library defines, or null.
inline void* functionIn(const link_map& library, std::string_view name) {
  const auto tableOf = [&](Elf64_Sxword tag) -> Elf64_Addr {
    for (const Elf64_Dyn* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_ptr;
    }
    return 0;
  };
  // The loader has relocated these entries in every library but the vDSO, which dlsym does not search either.
  if (tableOf(DT_GNU_HASH) <= library.l_addr) return nullptr;
  const auto* header = reinterpret_cast<const std::uint32_t*>(tableOf(DT_GNU_HASH));
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(tableOf(DT_SYMTAB));
  const auto* versions = reinterpret_cast<const Elf64_Half*>(tableOf(DT_VERSYM));
  const auto* names = reinterpret_cast<const char*>(tableOf(DT_STRTAB));

  // Four words of header, a Bloom filter of 64-bit words, the buckets, and a hash for each hashed symbol.
  const std::uint32_t bucketCount = header[0];
  const std::uint32_t firstHashed = header[1];
  const std::uint32_t* buckets = header + 4 + 2 * std::size_t{header[2]};
  const std::uint32_t* hashes = buckets + bucketCount;
  std::uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);
  constexpr Elf64_Half kNotDefault = 0x8000;
  for (std::uint32_t index = buckets[hash % bucketCount]; index != 0; ++index) {
    const Elf64_Sym& symbol = symbols[index];
    if (symbol.st_shndx != SHN_UNDEF && name == names + symbol.st_name &&
        (versions == nullptr || (versions[index] & kNotDefault) == 0)) {
      void* address = reinterpret_cast<void*>(library.l_addr + symbol.st_value);
      return ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC ? reinterpret_cast<void* (*)()>(address)()
                                                            : address;
    }
    // The lowest bit marks a bucket's last symbol.
    if ((hashes[index - firstHashed] & 1) != 0) break;
  }
  return nullptr;
}

// Searches the libraries that were loaded after the file which this code is linked into. Call it only while
// no thread can unload a library, as at start-up.
inline void* nextSymbol(std::string_view name) {
  bool isAfterUs = false;
  for (const link_map* library = _r_debug.r_map; library != nullptr; library = library->l_next) {
    if (void* found = isAfterUs ? functionIn(*library, name) : nullptr) return found;
    isAfterUs = isAfterUs || library->l_ld == _DYNAMIC;
  }
  return nullptr;
}

}  // namespace hsareplay
