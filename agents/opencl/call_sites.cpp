#include "agents/opencl/call_sites.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/core.h>
#include <link.h>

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
  const std::string path = *binary->l_name == '\0' ? "/proc/self/exe" : binary->l_name;
  const Symbolizer& symbols =
      modules_.try_emplace({path, binary->l_addr}, libdw_, path, binary->l_addr).first->second;
  const std::vector<Symbolizer::SourceFrame>& frames = symbols.sourceAt(address);
  const SourceLine& line = frames.front().line;
  std::string function = frames.back().function;
  if (function.empty())
    function = place.dli_sname != nullptr ? demangle(place.dli_sname)
                                          : fmt::format("+{:#x}", address - binary->l_addr);
  return sites_[returnAddress] =
             fmt::format("{}\t{}\t{}", output::atpWord(function), line.number,
                         output::atpWord(line.file.empty() ? place.dli_fname : line.file));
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
