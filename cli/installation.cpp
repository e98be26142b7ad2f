#include "cli/installation.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <filesystem>

#include "mock_hsa/scheduler/scheduler.h"
#include "trace/error.h"

namespace hsareplay::cli {
namespace {

// Set for the restarted command alone, so that a failure to preload cannot loop.
constexpr const char* kRestartedVariable = "HSAREPLAY_RESTARTED";

std::filesystem::path ownPath() {
  std::error_code error;
  std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) throw systemError("cannot find this command's own file", error.value());
  return path;
}

// Only one thread runs at a time, and handing over to a thread on another processor takes four times as long.
void stayOnThisProcessor() {
  const int processor = ::sched_getcpu();
  if (processor < 0 || processor >= CPU_SETSIZE) return;
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(processor, &only);
  ::sched_setaffinity(0, sizeof only, &only);
}

}  // namespace

std::string listablePath(const std::string& path) {
  if (path.find_first_of(" :;") == std::string::npos) return path;
  const int descriptor = ::open(path.c_str(), O_RDONLY);
  if (descriptor < 0) throw systemError("cannot open " + path);
  return fmt::format("/proc/{}/fd/{}", ::getpid(), descriptor);
}

std::string toolList(const std::vector<std::string>& tools) {
  std::string list;
  for (const std::string& tool : tools) {
    if (tool.empty() || tool.find('\n') != std::string::npos)
      throw Error("--tool: '" + tool + "' cannot be a library's name");
    // The program may change its folder. A name that is no file here is for the loader to search.
    std::error_code ignored;
    list += (std::filesystem::exists(tool, ignored) ? std::filesystem::absolute(tool).string() : tool) + '\n';
  }
  return list;
}

std::string libraryPath(std::string_view name) {
  const std::string path = ownPath().parent_path().parent_path() / HSAREPLAY_LIBDIR / name;
  if (::access(path.c_str(), R_OK) != 0)
    throw systemError("this installation is incomplete: cannot read " + path);
  return path;
}

void continueUnderScheduler(char** commandLine, std::uint64_t seed) {
  if (std::getenv(kRestartedVariable) != nullptr) {
    ::unsetenv(kRestartedVariable);
    if (::dlsym(RTLD_DEFAULT, mock::kSchedulerSymbol) == nullptr)
      throw Error("the scheduler library could not be preloaded");
    stayOnThisProcessor();
    return;
  }
  std::string preload = listablePath(libraryPath("libhsareplay-scheduler.so"));
  if (const char* existing = std::getenv("LD_PRELOAD"); existing != nullptr && *existing != '\0')
    preload = fmt::format("{}:{}", existing, preload);
  ::setenv("LD_PRELOAD", preload.c_str(), 1);
  ::setenv(mock::kSeedVariable, std::to_string(seed).c_str(), 1);
  ::setenv(kRestartedVariable, "1", 1);
  ::execv(ownPath().c_str(), commandLine);
  throw systemError("cannot restart with the scheduler");
}

}  // namespace hsareplay::cli
