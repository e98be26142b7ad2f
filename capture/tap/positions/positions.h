// ROCr gives a library one place among its tools, so two small ones take the other places, and hand over to
// the capture library beside them.
#pragma once

#include <dlfcn.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace hsareplay::capture {

enum class Position : int {
  Below,              // First in HSA_TOOLS_LIB, or just before rocprofiler-register gets the table.
  InList,             // Last in HSA_TOOLS_LIB.
  Above,              // Preloaded, with the highest priority.
  AfterRegistration,  // rocprofiler-register has taken the table, so ROCr loads no tools.
};

inline constexpr const char* kAboveMarker = "hsareplay_capture_above";
inline constexpr const char* kCaptureLibrary = "libhsareplay-capture.so";

// For the two small libraries. They go into every process of a command, so they need the C library only.
inline void loadCaptureAt(Position position, const void* table) {
  Dl_info self{};
  std::array<char, PATH_MAX> path{};
  ::dladdr(reinterpret_cast<void*>(&loadCaptureAt), &self);
  // A path that LD_PRELOAD cannot spell comes as a link in /proc.
  std::array<char, PATH_MAX> own{};
  if (::realpath(self.dli_fname, own.data()) != nullptr) self.dli_fname = own.data();

  const char* slash = std::strrchr(self.dli_fname, '/');
  static_cast<void>(std::snprintf(path.data(), path.size(), "%.*s%s",
                                  slash != nullptr ? static_cast<int>(slash + 1 - self.dli_fname) : 0,
                                  self.dli_fname, kCaptureLibrary));
  void* library = ::dlopen(path.data(), RTLD_LAZY);
  void* load = library != nullptr ? ::dlsym(library, "hsareplay_capture_load") : nullptr;
  if (load != nullptr) return reinterpret_cast<void (*)(Position, const void*)>(load)(position, table);
  static_cast<void>(std::fprintf(stderr, "hsareplay: this process is not recorded: %s\n", ::dlerror()));
}

}  // namespace hsareplay::capture
