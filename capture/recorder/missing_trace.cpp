#include "capture/recorder/missing_trace.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include "os/text/user_text.h"
#include "rocm/tools/tool_list.h"
#include "trace/ring/ring_layout.h"

namespace hsareplay::capture {
namespace {

std::string processFile(pid_t pid, std::string_view name) {
  return readWholeFile(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

bool contains(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

}  // namespace

void MissingTraceWatch::look() {
  const Nanoseconds now = trace::RingClock::monotonic();
  if (now < nextLook_) return;
  interval_ += interval_ / 8;
  nextLook_ = now + interval_;
  const std::string maps = processFile(pid_, "maps");
  sawRuntime_ = sawRuntime_ || contains(maps, "libhsa-runtime64");
  sawDriver_ = sawDriver_ || contains(maps, "/dev/kfd") || contains(maps, "-kfd");
  // Around an exec or an exit, the environment reads as empty, as cut short, or as this process's own.
  const std::string command = processFile(pid_, "cmdline");
  const std::string environment = processFile(pid_, "environ");
  if (!environment.empty() && !command.empty() && command == processFile(pid_, "cmdline") &&
      command != processFile(::getpid(), "cmdline"))
    lostVariable_ = !contains(environment, toolListText({library_}));
}

std::string MissingTraceWatch::explanation() const {
  if (::dlopen(library_.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr)
    return fmt::format("the capture library does not load: {}", ::dlerror());
  if (lostVariable_)
    return "the capture library was not loaded, because the command took it out of HSA_TOOLS_LIB; put "
           "`hsareplay "
           "record` directly before the program";
  if (sawDriver_)
    return "the program initialised HSA, but ROCr did not load the capture library; the program may have "
           "changed "
           "HSA_TOOLS_LIB, or a profiler built on rocprofiler-sdk may have taken its place";
  if (sawRuntime_ && ::access("/dev/kfd", R_OK | W_OK) != 0)
    return "the program loaded ROCr but never initialised HSA; this user cannot open /dev/kfd, so hsa_init "
           "would fail";
  if (sawRuntime_) return "the program loaded ROCr but never initialised HSA, or its hsa_init failed";
  return "the program never initialised HSA (or was started without our HSA_TOOLS_LIB, as sudo and env -i "
         "do)";
}

}  // namespace hsareplay::capture
