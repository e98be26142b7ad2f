#include "os/symbols/place.h"

#include <algorithm>

namespace hsareplay {

Place placeAt(const Symbolizer& symbols, Word returnAddress) {
  // The call is the instruction before the return address.
  const Word call = returnAddress - 1;
  const Symbolizer::Symbol symbol = symbols.symbolAt(call);
  if (symbol.module.empty()) return {returnAddress};
  const std::string module = fileNameOf(symbol.module);
  Place place{returnAddress, module.substr(0, module.rfind(" (deleted)")), symbols.buildIdAt(call),
              symbol.offset + 1};
  // Where they are installed, the C library's line tables take longer to read than most runs last.
  place.sources = isSystemModule(module) ? std::vector<Symbolizer::SourceFrame>{{symbol.name, {}}}
                                         : symbols.sourceAt(call);
  return place;
}

bool isOurModule(std::string_view name) {
  return name.starts_with("libhsareplay-") || name == "libhsa-runtime64.so.1" || name == "hsareplay";
}

bool isLanguageModule(std::string_view name) {
  // Before glibc 2.34, the files have names such as libc-2.28.so and libpthread-2.28.so.
  return std::ranges::any_of(
      std::array{"libc.so", "libc-2.", "libpthread", "libdl-2.", "libstdc++", "ld-", "[vdso"},
      [&](const char* start) { return name.starts_with(start); });
}

bool isSystemModule(std::string_view name) {
  // The simulated driver's thread stands for the GPU.
  return isOurModule(name) || isLanguageModule(name) || name.starts_with("libhsa-runtime64") ||
         name.starts_with("libhsakmt") || name.starts_with("libsimkfd");
}

bool isHipModule(std::string_view name) { return name.starts_with("libamdhip64"); }

}  // namespace hsareplay
