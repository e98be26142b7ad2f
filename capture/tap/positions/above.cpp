// The preloaded library, for the tools that do not come from HSA_TOOLS_LIB.
#include <strings.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "capture/tap/positions/positions.h"

using hsareplay::capture::Position;

namespace {

// Whether ROCr goes on to load tools after a registration has succeeded.
bool loadsOldToolsToo() {
  const char* value = std::getenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS");
  constexpr std::array kOff{"0", "off", "false", "no", "n", "f"};
  return value != nullptr &&
         std::ranges::none_of(kOff, [&](const char* off) { return ::strcasecmp(value, off) == 0; });
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming): ROCr looks these names up.
extern "C" {

// ROCr adds the length of HSA_TOOLS_LIB to it.
extern const std::uint32_t HSA_AMD_TOOL_PRIORITY = UINT32_MAX - 0xffff;
extern const bool hsareplay_capture_above = true;

bool OnLoad(const void* table, std::uint64_t /*version*/, std::uint64_t /*failedCount*/,
            const char* const* /*failedNames*/) {
  loadCaptureAt(Position::Above, table);
  return true;
}

// ROCr offers its table to rocprofiler-sdk's tools through this, and so do HIP and others.
int rocprofiler_register_library_api_table(const char* library, std::uint32_t (*importer)(),
                                           std::uint32_t version, void** tables, std::uint64_t count,
                                           void* identifier) {
  constexpr int kNoTools = 1;
  void* real = ::dlsym(RTLD_NEXT, __func__);
  // A runtime that was opened with RTLD_LOCAL keeps its dependencies to itself.
  if (Dl_info caller{}; real == nullptr && ::dladdr(__builtin_return_address(0), &caller) != 0) {
    if (void* handle = ::dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) real = ::dlsym(handle, __func__);
    if (Dl_info found{}; real != nullptr && ::dladdr(real, &found) != 0 &&
                         std::strstr(found.dli_fname, "libhsareplay") != nullptr)
      real = nullptr;
  }
  ::dlerror();
  if (real == nullptr) return kNoTools;
  const bool isHsa = library != nullptr && std::strcmp(library, "hsa") == 0 && tables != nullptr && count > 0;
  if (isHsa) loadCaptureAt(Position::Below, *tables);
  const int status = reinterpret_cast<decltype(&rocprofiler_register_library_api_table)>(real)(
      library, importer, version, tables, count, identifier);
  if (isHsa && status == 0 && !loadsOldToolsToo()) loadCaptureAt(Position::AfterRegistration, *tables);
  return status;
}
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop
