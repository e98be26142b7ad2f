// A tool that says when it is loaded and unloaded, and which tools it was told had failed. It is built
// several times: NAME is what it calls itself, and the other macros add to it.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming): ROCr looks these names up.
extern "C" {

#ifdef PRIORITY
extern const std::uint32_t HSA_AMD_TOOL_PRIORITY = PRIORITY;
#endif

bool OnLoad(void* /*table*/, std::uint64_t /*version*/, std::uint64_t failedCount,
            const char* const* failedNames) {
  std::printf("load " NAME);
  for (std::uint64_t i = 0; i < failedCount; ++i) std::printf(" !%s", basename(failedNames[i]));
  std::puts("");
  return std::strcmp(NAME, "refusing") != 0;
}

#ifndef SILENT_UNLOAD
void OnUnload() { std::puts("unload " NAME); }
#endif

#ifdef REGISTRY
// Stands in for rocprofiler-register, which gives 0 if it has found a profiler.
int rocprofiler_register_library_api_table(const char* name, std::uint32_t (*import)(), std::uint32_t version,
                                           void** tables, std::uint64_t count, std::uint64_t* identifier) {
  std::printf("register %s %u %u: %lu table of version %u\n", name, import(), version, count,
              *static_cast<const std::uint32_t*>(tables[0]));
  *identifier = 0;
  // The profiler wraps the table before this returns.
  if (const char* profiler = std::getenv("PROFILER"))
    reinterpret_cast<decltype(&OnLoad)>(dlsym(dlopen(profiler, RTLD_NOW), "OnLoad"))(tables[0], 0, 0,
                                                                                     nullptr);

  return std::getenv("NO_PROFILER") != nullptr ? 1 : 0;
}
#endif
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop
