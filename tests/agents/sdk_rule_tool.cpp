// A tool that prints the variable without which ROCr ignores tools beside a client of rocprofiler-sdk.
#include <cstdio>
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming): ROCr looks this name up.
extern "C" [[gnu::visibility("default")]] bool OnLoad() {
  const char* value = std::getenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS");
  static_cast<void>(std::fprintf(stderr, "old tools: %s\n", value != nullptr ? value : "unset"));
  return true;
}
