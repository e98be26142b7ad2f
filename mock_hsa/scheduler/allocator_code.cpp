#include "mock_hsa/scheduler/allocator_code.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <atomic>

#include "mock_hsa/scheduler/stalls/library_waits.h"

// NOLINTNEXTLINE(readability-identifier-naming): every sanitizer has it.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __sanitizer_print_stack_trace();

namespace hsareplay::mock {
namespace {

// jemalloc takes locks a dozen frames below malloc.
struct Frames {
  std::array<Word, 32> places{};
  std::size_t count = 0;
};

_Unwind_Reason_Code visitFrame(_Unwind_Context* frame, void* data) {
  Frames& frames = *static_cast<Frames*>(data);
  frames.places.at(frames.count++) = _Unwind_GetIP(frame);
  return frames.count < frames.places.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

}  // namespace

void AllocatorCode::locate() {
  const Segment libc = add(RTLD_DEFAULT, "gnu_get_libc_version");
  add(RTLD_DEFAULT, "__tls_get_addr");
  // An allocator may come after this library in the search order, behind a wrapper or an executable's stub.
  for (void* scope : {RTLD_DEFAULT, RTLD_NEXT}) {
    for (const char* function : {"malloc", "calloc", "realloc", "free"}) {
      const Segment found = add(scope, function);
      // A sanitizer forwards the program's own locks, which must stay under control.
      if (replacement_.size == 0 && found.start != libc.start && !found.contains(toWord(&visitFrame)) &&
          __sanitizer_print_stack_trace == nullptr)
        replacement_ = found;
    }
  }
  if (program_.size == 0 || __sanitizer_print_stack_trace != nullptr) return;
  for (const char* function : {"malloc", "calloc", "realloc", "free", "memalign", "aligned_alloc",
                               "posix_memalign", "_Znwm", "_Znam", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm"})
    addEntry(function);
}

void AllocatorCode::addEntry(const char* function) {
  void* address = ::dlsym(RTLD_DEFAULT, function);
  Dl_info place{};
  void* symbol = nullptr;
  if (program_.contains(toWord(address)) && ::dladdr1(address, &place, &symbol, RTLD_DL_SYMENT) != 0 &&
      symbol != nullptr)
    entries_.at(entryCount_++) = {toWord(address),
                                  std::max<Word>(static_cast<const Elf64_Sym*>(symbol)->st_size, 1)};
}

// An entry that ends in a jump has no frame, but the call that led to it still shows.
bool AllocatorCode::isInOrAfterCall(Word returnAddress) const {
  // Reading a call's target takes system calls. The top bit holds the answer.
  constexpr Word kYes = Word{1} << 63;
  static constinit std::array<std::atomic<Word>, 4096> known{};
  std::atomic<Word>& slot = known.at(returnAddress % known.size());
  if (const Word answer = slot; (answer & ~kYes) == returnAddress) return (answer & kYes) != 0;
  const Word called = functionCalledBefore(returnAddress);
  const bool is = std::ranges::any_of(std::span(entries_).first(entryCount_), [&](Segment entry) {
    return entry.contains(returnAddress - 1) || entry.start == called;
  });
  slot = returnAddress | (is ? kYes : 0);
  return is;
}

bool AllocatorCode::isOnStack() const {
  // The unwinder takes locks too.
  const AllocatorCall call;
  Frames frames;
  _Unwind_Backtrace(visitFrame, &frames);
  return std::ranges::any_of(std::span(frames.places).first(frames.count),
                             [&](Word place) { return isInOrAfterCall(place); });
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
