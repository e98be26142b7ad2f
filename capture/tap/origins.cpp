#include "capture/tap/origins.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace hsareplay::capture {
namespace {

std::vector<fb::ModuleT> loadedModules() {
  std::vector<fb::ModuleT> modules;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* list) {
        fb::ModuleT module;
        module.name = info->dlpi_name;
        module.start = ~Word{0};
        for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD) continue;
          module.start = std::min(module.start, info->dlpi_addr + segment.p_vaddr);
          module.end = std::max(module.end, info->dlpi_addr + segment.p_vaddr + segment.p_memsz);
        }
        static_cast<std::vector<fb::ModuleT>*>(list)->push_back(std::move(module));
        return 0;
      },
      &modules);
  return modules;
}

Word onLoadOf(const fb::ModuleT& module) {
  void* library = module.name.empty() ? nullptr : ::dlopen(module.name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return 0;
  const Word entry = trace::toWord(::dlsym(library, "OnLoad"));
  ::dlclose(library);
  return entry;
}

}  // namespace

Origins::Origins(const trace::RootTable* table) {
  for (fb::ModuleT& module : loadedModules()) {
    const bool isRuntime = contains(module, trace::toWord(table));
    if (!isRuntime && (contains(module, trace::toWord(&onLoadOf)) || !contains(module, onLoadOf(module))))
      continue;
    // The file's own name carries ROCr's version. Its folder is nobody's business.
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(module.name, error);
    module.name = (error ? std::filesystem::path(module.name) : real).filename();
    module.origin = isRuntime ? fb::Origin::Runtime : fb::Origin::Tool;
    (isRuntime ? runtime_ : tools_.emplace_back()) = std::move(module);
  }
  ::dlerror();  // Or the program would find our failed look-ups there.
}

}  // namespace hsareplay::capture
