#include "capture/tap/calls/origins.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <filesystem>

#include "os/process/signal_context.h"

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

// Where the function returns to that `address` returns into. The same address if the stack does not say.
Word returnAddressAfter(Word address) {
  struct Search {
    Word address;
    bool isNext = false;
  } search{address};
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        auto& [wanted, isNext] = *static_cast<Search*>(data);
        if (!std::exchange(isNext, _Unwind_GetIP(frame) == wanted)) return _URC_NO_REASON;
        wanted = _Unwind_GetIP(frame);
        return _URC_END_OF_STACK;
      },
      &search);
  return search.address;
}

}  // namespace

Origins::Origins(const RootTable* table) {
  for (fb::ModuleT& module : loadedModules()) {
    if (contains(module, toWord(loadedModules))) own_ = module;
    if (contains(module, toWord(table))) runtime_ = labelled(std::move(module), fb::Origin::Runtime);
  }
}

// The exports of a ROCr that was built without optimization reach the table by a call, and not by a jump.
Word Origins::behindExport(Word caller) const {
  if (!isRuntime(caller)) return caller;
  const Word outer = returnAddressAfter(caller);
  return isRuntime(outer) || contains(own_, outer) ? caller : outer;
}

// A handler's own call leads to calls of the runtime's and of tools too, and those interrupt nothing.
bool Origins::isSignalHandlers(Word caller) const {
  if (!isInSignalHandler()) return false;
  caller = behindExport(caller);
  return !isRuntime(caller) && !contains(own_, caller) &&
         std::ranges::none_of(tools_, [&](const fb::ModuleT& tool) { return contains(tool, caller); });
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
