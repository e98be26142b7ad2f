// What a module's name says. The mock needs this much without the symbolizer.
#include <algorithm>

#include "os/symbols/place.h"

namespace hsareplay {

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
