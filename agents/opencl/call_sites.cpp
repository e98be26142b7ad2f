#include "agents/opencl/call_sites.h"

#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <execinfo.h>
#include <fmt/core.h>

#include <array>

#include "os/text/printable.h"
#include "output/cells.h"

namespace hsareplay::agents::opencl {
namespace {

// Layers have the first function; loaders, and drivers that are linked directly, the second.
bool isPartOfOpenCl(const link_map& binary, const Dl_info& place) {
  void* library = *binary.l_name != '\0' ? ::dlopen(binary.l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return false;
  bool defines = false;
  for (const char* name : {"clInitLayer", "clGetPlatformIDs"}) {
    // dlsym searches a library's dependencies too.
    Dl_info owner{};
    defines =
        defines || (::dladdr(::dlsym(library, name), &owner) != 0 && owner.dli_fbase == place.dli_fbase);
  }
  ::dlclose(library);
  ::dlerror();
  return defines;
}

}  // namespace

struct CallSites::Libdw {
  void* library;

  template <class Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(::dlsym(library, name));
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the member.
#define ENTRY(member, name) decltype(&::name) member = find<decltype(&::name)>(#name)
  ENTRY(begin, dwfl_begin);
  ENTRY(report, dwfl_report_elf);
  ENTRY(endReport, dwfl_report_end);
  ENTRY(nameAt, dwfl_module_addrname);
  ENTRY(nextUnit, dwfl_module_nextcu);
  ENTRY(covers, dwarf_haspc);
  ENTRY(lineAt, dwarf_getsrc_die);
  ENTRY(numberOf, dwarf_lineno);
  ENTRY(fileOf, dwarf_linesrc);
  // The standard search would also ask debuginfod's servers.
  ENTRY(findDebugFile, dwfl_build_id_find_debuginfo);
#undef ENTRY

  Dwfl_Callbacks callbacks{nullptr, findDebugFile, nullptr, nullptr};
};

CallSites::CallSites() {
  if (void* library = ::dlopen("libdw.so.1", RTLD_LAZY)) dw_ = std::make_shared<Libdw>(Libdw{library});
  ::dlerror();
}

void CallSites::addDebugInformation(const link_map& binary, const std::string& path, std::uintptr_t address,
                                    Site& site) {
  const auto [entry, isNew] = modules_.try_emplace({path, binary.l_addr});
  if (Dwfl* session = isNew ? dw_->begin(&dw_->callbacks) : nullptr) {
    entry->second = dw_->report(session, path.c_str(), path.c_str(), -1, binary.l_addr, true);
    dw_->endReport(session, nullptr, nullptr);
  }
  Dwfl_Module* binaryModule = entry->second;
  if (binaryModule == nullptr) return;
  if (const char* name = dw_->nameAt(binaryModule, address)) site.function = name;
  // libdw's own search goes by .debug_aranges, which clang does not write.
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = dw_->nextUnit(binaryModule, unit, &bias)) != nullptr;) {
    Dwarf_Line* line = dw_->covers(unit, address - bias) > 0 ? dw_->lineAt(unit, address - bias) : nullptr;
    const char* file = line != nullptr ? dw_->fileOf(line, nullptr, nullptr) : nullptr;
    if (file == nullptr) continue;
    dw_->numberOf(line, &site.line);
    site.file = file;
    return;
  }
}

std::string CallSites::describe(void* returnAddress) {
  if (const std::lock_guard lock(mutex_); sites_.contains(returnAddress)) return sites_[returnAddress];
  // The return address may be on the next line, or in the next function.
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(returnAddress) - 1;
  Dl_info place{};
  link_map* binary = nullptr;
  if (::dladdr1(reinterpret_cast<void*>(address), &place, reinterpret_cast<void**>(&binary),
                RTLD_DL_LINKMAP) == 0)
    return fmt::format("{:#x}\t0\t?", address);
  const bool isSkipped = isPartOfOpenCl(*binary, place);

  const std::lock_guard lock(mutex_);
  if (isSkipped) return sites_[returnAddress];
  const bool isProgram = *binary->l_name == '\0';
  Site site{place.dli_sname != nullptr ? place.dli_sname : fmt::format("+{:#x}", address - binary->l_addr), 0,
            place.dli_fname};
  if (dw_) addDebugInformation(*binary, isProgram ? "/proc/self/exe" : binary->l_name, address, site);
  if (site.function.starts_with("_Z")) site.function = demangle(site.function);
  return sites_[returnAddress] =
             fmt::format("{}\t{}\t{}", output::atpWord(site.function), site.line, output::atpWord(site.file));
}

std::string CallSites::ofThisThread() {
  // Enough for the agent, the loader and several layers.
  std::array<void*, 24> frames{};
  const int count = ::backtrace(frames.data(), frames.size());
  for (int i = 0; i < count; ++i) {
    if (std::string site = describe(frames[i]); !site.empty()) return site;
  }
  return "?\t0\t?";
}

}  // namespace hsareplay::agents::opencl
