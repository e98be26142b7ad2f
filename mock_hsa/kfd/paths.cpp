// The C library's functions that take a path, for the paths of the KFD driver.
//
// rocminfo will not start unless it can open /dev/kfd, and its newer versions ask whether the module is
// loaded. Older ones ask the lsmod in the folder `driver`. Profilers and RCCL read the topology.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <string_view>

#include "mock_hsa/kfd/driver_files.h"
#include "os/process/next_symbol.h"
#include "os/process/system_calls.h"

namespace hsareplay::mock {
namespace {

using Arguments = std::array<long, 5>;

// Programs that were built with glibc 2.32 or older call __xstat and its kin, which newer versions hide.
void* nextWithPath(const char* name) {
  void* found = nextSymbol(name);
  return found != nullptr ? found : ::dlvsym(RTLD_NEXT, name, name[2] == 'f' ? "GLIBC_2.4" : "GLIBC_2.2.5");
}

// Null unless the path lies in one of the two places where sysfs shows the driver.
const char* partBelowKfd(std::string_view path) {
  for (const std::string_view root : {"/sys/class/kfd", "/sys/devices/virtual/kfd"}) {
    if (path.starts_with(root) && (path.size() == root.size() || path[root.size()] == '/'))
      return &path.data()[root.size()];
  }
  return nullptr;
}

long callNext(void* next, const Arguments& with) {
  if (next == nullptr) return errno = ENOSYS, -1;
  return reinterpret_cast<long (*)(long, long, long, long, long)>(next)(with[0], with[1], with[2], with[3],
                                                                        with[4]);
}

[[gnu::noinline]] long callInFolder(void* next, Arguments arguments, std::size_t place, const char* rest) {
  char path[PATH_MAX];
  if (findDriverFile(kKfdFolder, rest, path)) arguments.at(place) = reinterpret_cast<long>(path);
  return callNext(next, arguments);
}

// These two need no folder, so that rocminfo works where none can be written.
[[gnu::noinline]] long callOnStandIn(void* next, Arguments arguments, std::size_t place) {
  constexpr std::string_view kLive = "live\n";
  const int file = ::memfd_create("hsareplay-driver", MFD_CLOEXEC);
  kernel::call(SYS_write, file, reinterpret_cast<long>(kLive.data()), kLive.size());
  std::array<char, 32> path{};
  static_cast<void>(std::snprintf(path.data(), path.size(), "/proc/self/fd/%d", file));
  arguments.at(place) = reinterpret_cast<long>(path.data());
  const long result = callNext(next, arguments);
  kernel::call(SYS_close, file);
  return result;
}

long callWithPath(const char* name, std::atomic<void*>& cached, const Arguments& arguments,
                  std::size_t place) {
  void* next = cached.load(std::memory_order_relaxed);
  if (next == nullptr) cached.store(next = nextWithPath(name), std::memory_order_relaxed);
  const auto* text = reinterpret_cast<const char*>(arguments.at(place));
  const std::string_view path = text != nullptr ? text : "";
  if (path == "/dev/kfd" || path == "/sys/module/amdgpu/initstate")
    return callOnStandIn(next, arguments, place);
  const char* rest = partBelowKfd(path);
  return rest != nullptr ? callInFolder(next, arguments, place, rest) : callNext(next, arguments);
}

}  // namespace

bool findDriverFile(const char* part, const char* rest, char (&path)[PATH_MAX]) {
  void* function = ::dlsym(RTLD_DEFAULT, kDriverFolderSymbol);
  // A replay opens the mock only in main.
  if (void* mock = function == nullptr ? ::dlopen("libhsa-runtime64.so.1", RTLD_LAZY) : nullptr)
    function = ::dlsym(mock, kDriverFolderSymbol);
  ::dlerror();
  char folder[PATH_MAX];
  return function != nullptr && reinterpret_cast<DriverFolderFunction*>(function)(folder) &&
         std::snprintf(path, PATH_MAX, "%s/%s%s", folder, part, rest) < PATH_MAX;
}

// Each function is forwarded as a row of words, because the headers declare them differently in each version
// of glibc. The look-up is made at start-up too, when no other thread can unload a library.
#define HSAREPLAY_WITH_PATH(name, place)                                                             \
  namespace {                                                                                        \
  constinit std::atomic<void*> next_##name = nullptr;                                                \
  [[gnu::constructor]] void find_##name() { next_##name = nextSymbol(#name); }                       \
  }                                                                                                  \
  [[gnu::visibility("default")]] long with_path_##name(long, long, long, long, long) __asm__(#name); \
  long with_path_##name(long a, long b, long c, long d, long e) {                                    \
    return callWithPath(#name, next_##name, {a, b, c, d, e}, place);                                 \
  }
#define HSAREPLAY_WITH_PATH_64(name, place) \
  HSAREPLAY_WITH_PATH(name, place) HSAREPLAY_WITH_PATH(name##64, place)

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
HSAREPLAY_WITH_PATH_64(open, 0)
HSAREPLAY_WITH_PATH_64(openat, 1)
HSAREPLAY_WITH_PATH_64(fopen, 0)
HSAREPLAY_WITH_PATH_64(stat, 0)
HSAREPLAY_WITH_PATH_64(lstat, 0)
HSAREPLAY_WITH_PATH_64(fstatat, 1)
HSAREPLAY_WITH_PATH_64(__xstat, 1)
HSAREPLAY_WITH_PATH_64(__lxstat, 1)
HSAREPLAY_WITH_PATH_64(__fxstatat, 2)
HSAREPLAY_WITH_PATH_64(scandir, 0)
HSAREPLAY_WITH_PATH(__open_2, 0)
HSAREPLAY_WITH_PATH(__open64_2, 0)
HSAREPLAY_WITH_PATH(statx, 1)
HSAREPLAY_WITH_PATH(access, 0)
HSAREPLAY_WITH_PATH(faccessat, 1)
HSAREPLAY_WITH_PATH(opendir, 0)
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

}  // namespace hsareplay::mock
