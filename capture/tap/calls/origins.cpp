#include "capture/tap/calls/origins.h"

#include <dlfcn.h>
#include <link.h>

#include <csignal>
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

bool defines(const fb::ModuleT& module, const char* symbol) {
  void* library = module.name.empty() ? nullptr : ::dlopen(module.name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return false;
  const Word address = toWord(::dlsym(library, symbol));
  ::dlclose(library);
  return address >= module.start && address < module.end;
}

// The file's own name carries ROCr's version. Its folder is nobody's business.
fb::ModuleT labelled(fb::ModuleT module, fb::Origin origin) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(module.name, error);
  module.name = (error ? std::filesystem::path(module.name) : real).filename();
  module.origin = origin;
  return module;
}

}  // namespace

Origins::Origins(const RootTable* table) {
  for (fb::ModuleT& module : loadedModules()) {
    if (contains(module, toWord(loadedModules))) own_ = module;
    if (contains(module, toWord(table))) runtime_ = labelled(std::move(module), fb::Origin::Runtime);
  }
}

// Inside a call, code that is neither the runtime's nor a tool's is a signal handler or a library that a tool
// uses. A handler runs with its own signal blocked.
bool Origins::isInSignalHandler(Word caller) const {
  if (isRuntime(caller) || contains(own_, caller) ||
      std::ranges::any_of(tools_, [&](const fb::ModuleT& tool) { return contains(tool, caller); }))
    return false;
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (sigismember(&blocked, number) == 1 && ::sigaction(number, nullptr, &action) == 0 &&
        action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
      return true;
  }
  return false;
}

void Origins::findTools(const std::vector<Word>& wrappers) {
  tools_.clear();
  for (fb::ModuleT& module : loadedModules()) {
    const bool isOurs = module.name.find("libhsareplay-capture") != std::string::npos;
    if (isOurs || module.name.empty() || isRuntime(module.start)) continue;
    const bool wraps = std::ranges::any_of(wrappers, [&](Word wrapper) { return contains(module, wrapper); });
    if (wraps || defines(module, "OnLoad") || defines(module, "rocprofiler_configure"))
      tools_.push_back(labelled(std::move(module), fb::Origin::Tool));
  }
  ::dlerror();  // Or the program would find our failed look-ups there.
}

}  // namespace hsareplay::capture
