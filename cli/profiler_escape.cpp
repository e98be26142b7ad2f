#include "cli/profiler_escape.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "harness/launch/replay_process.h"

namespace hsareplay::cli {
namespace {

// The same length lets the name be changed in place.
constexpr std::string_view kPreload = "LD_PRELOAD";
constexpr std::string_view kSetAside = "HSAREPLAY_";
static_assert(kPreload.size() == kSetAside.size());

// The C library has not been initialised yet.
void escapeProfiler(int count, char** arguments, char** variables) {
  if (count > 1 && arguments[1] == std::string_view(harness::kReplayProcessVerb)) return;
  for (char** variable = variables; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (!text.starts_with("LD_PRELOAD=") || text.find("librocprofiler-sdk") == std::string_view::npos)
      continue;
    kSetAside.copy(*variable, kSetAside.size());
    ::execve(reinterpret_cast<const char*>(::getauxval(AT_EXECFN)), arguments, variables);
    kPreload.copy(*variable, kPreload.size());
  }
}

[[gnu::used, gnu::section(".preinit_array")]] constexpr auto kEscapeProfiler = escapeProfiler;

}  // namespace

void restorePreloads() {
  const char* preloads = std::getenv(std::string(kSetAside).c_str());
  if (preloads == nullptr) return;
  ::setenv(std::string(kPreload).c_str(), preloads, 1);
  ::unsetenv(std::string(kSetAside).c_str());
}

}  // namespace hsareplay::cli
