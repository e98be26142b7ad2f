#include "capture/spans/real_functions.h"

#include <dlfcn.h>

#include <algorithm>
#include <span>

#include "os/process/next_symbol.h"

namespace hsareplay::capture {
namespace {

struct LoadedFile {
  std::uintptr_t start = 0;
  std::uintptr_t size = 0;
  const char* path = "";  // Empty for the program itself.
};

LoadedFile fileAt(std::uintptr_t address) {
  LoadedFile file{address};
  const auto consider = [](dl_phdr_info* info, std::size_t /*size*/, void* data) {
    auto& wanted = *static_cast<LoadedFile*>(data);
    for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      const std::uintptr_t start = info->dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || wanted.start - start >= segment.p_memsz) continue;
      wanted = {start, segment.p_memsz, info->dlpi_name};
      return 1;
    }
    return 0;
  };
  ::dl_iterate_phdr(consider, &file);
  return file;
}

void* findAmongDependencies(const LoadedFile& caller, const char* name) {
  void* library = *caller.path != 0 ? ::dlopen(caller.path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return nullptr;
  void* function = ::dlsym(library, name);
  ::dlclose(library);
  return function;
}

// After a tail call, the return address lies in a library that knows nothing of HIP.
void* findAnywhere(const char* name) {
  std::pair<const char*, void*> search{name, nullptr};
  // No library is unloaded during the iteration.
  const auto once = [](dl_phdr_info* /*info*/, std::size_t /*size*/, void* data) {
    auto& [wanted, found] = *static_cast<decltype(search)*>(data);
    found = nextSymbol(wanted);
    return 1;
  };
  ::dl_iterate_phdr(once, &search);
  return search.second;
}

// The address is kept, so its library must stay.
void* pinned(void* function) {
  if (const LoadedFile file = fileAt(reinterpret_cast<std::uintptr_t>(function)); *file.path != 0)
    ::dlopen(file.path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  return function;
}

}  // namespace

void* RealFunctions::findFor(std::size_t symbol, const char* name, std::uintptr_t caller) {
  const std::span known = std::span(callers_).first(std::min(callerCount_.load(), callers_.size()));
  const auto found = std::ranges::find_if(known, [&](const Caller& one) {
    const std::uintptr_t size = one.size.load(std::memory_order_acquire);
    return size != 0 && caller - one.start < size;
  });
  Caller* entry = found != known.end() ? &*found : nullptr;
  if (void* function = entry != nullptr ? entry->functions[symbol].load() : nullptr) return function;

  if (void* function = ::dlsym(RTLD_NEXT, name)) return global_[symbol] = pinned(function);
  const LoadedFile file = fileAt(caller);
  void* function = findAmongDependencies(file, name);
  if (function == nullptr) function = findAnywhere(name);
  ::dlerror();  // Or the program would find our failed look-ups there.
  if (function == nullptr) return nullptr;
  if (const std::size_t next = entry == nullptr && file.size != 0 ? callerCount_++ : callers_.size();
      next < callers_.size()) {
    entry = &callers_[next];
    entry->start = file.start;
    entry->size.store(file.size, std::memory_order_release);
  }
  if (entry != nullptr) entry->functions[symbol] = function;
  return pinned(function);
}

}  // namespace hsareplay::capture
