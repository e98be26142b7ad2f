#include "mock_hsa/scheduler/allocator_code.h"

#include <dlfcn.h>
#include <link.h>

// NOLINTNEXTLINE(readability-identifier-naming): every sanitizer has it.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __sanitizer_print_stack_trace();

namespace hsareplay::mock {

void AllocatorCode::locate() {
  const Segment libc = add(RTLD_DEFAULT, "gnu_get_libc_version");
  add(RTLD_DEFAULT, "__tls_get_addr");
  // An allocator may come after this library in the search order, behind a wrapper or an executable's stub.
  for (void* scope : {RTLD_DEFAULT, RTLD_NEXT}) {
    for (const char* function : {"malloc", "calloc", "realloc", "free"}) {
      const Segment found = add(scope, function);
      // A sanitizer forwards the program's own locks, which must stay under control.
      if (replacement_.size == 0 && found.start != libc.start && __sanitizer_print_stack_trace == nullptr)
        replacement_ = found;
    }
  }
}

// Returns the function's segment, if that is in a library.
AllocatorCode::Segment AllocatorCode::add(void* scope, const char* function) {
  void* address = ::dlsym(scope, function);
  struct Search {
    Word address;
    Segment program{};
    Segment library{};
  } search{toWord(address)};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) {
        Search& wanted = *static_cast<Search*>(data);
        for (const Elf64_Phdr& header : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          const Segment segment{info->dlpi_addr + header.p_vaddr, header.p_memsz};
          if (header.p_type == PT_LOAD && segment.contains(wanted.address))
            (*info->dlpi_name == '\0' ? wanted.program : wanted.library) = segment;
        }
        return 0;
      },
      &search);
  // An executable that only takes a function's address has a stub for it, with an undefined symbol.
  Dl_info place{};
  void* symbol = nullptr;
  if (search.program.size != 0 && ::dladdr1(address, &place, &symbol, RTLD_DL_SYMENT) != 0 &&
      symbol != nullptr && static_cast<const Elf64_Sym*>(symbol)->st_shndx != SHN_UNDEF)
    program_ = search.program;
  return libraries_.at(count_++) = search.library;
}

}  // namespace hsareplay::mock
