// rocminfo will not start unless it can open /dev/kfd. This preloaded library lets it, and tells newer
// versions that the module is loaded; older ones ask the lsmod beside this file.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <string_view>

namespace {

constexpr std::string_view kModuleState = "/sys/module/amdgpu/initstate";

// A descriptor, or -1 for a path that is not ours.
int openPretended(const char* path) {
  if (path == nullptr || (path != kModuleState && path != std::string_view("/dev/kfd"))) return -1;
  const int file = ::memfd_create("hsareplay-driver", MFD_CLOEXEC);
  constexpr std::string_view kLive = "live\n";
  [[maybe_unused]] const ssize_t written = ::pwrite(file, kLive.data(), kLive.size(), 0);
  return file;
}

int openPath(const char* function, const char* path, int flags, va_list rest) {
  if (const int file = openPretended(path); file >= 0) return file;
  const bool hasMode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  return reinterpret_cast<decltype(&::open)>(::dlsym(RTLD_NEXT, function))(
      path, flags, hasMode ? va_arg(rest, mode_t) : 0);
}

FILE* openStream(const char* function, const char* path, const char* mode) {
  if (const int file = openPretended(path); file >= 0) return ::fdopen(file, mode);
  return reinterpret_cast<decltype(&::fopen)>(::dlsym(RTLD_NEXT, function))(path, mode);
}

}  // namespace

#define HSAREPLAY_OPEN(name)                                                             \
  extern "C" [[gnu::visibility("default")]] int name(const char* path, int flags, ...) { \
    va_list rest;                                                                        \
    va_start(rest, flags);                                                               \
    const int file = openPath(#name, path, flags, rest);                                 \
    va_end(rest);                                                                        \
    return file;                                                                         \
  }
HSAREPLAY_OPEN(open)
HSAREPLAY_OPEN(open64)

extern "C" [[gnu::visibility("default")]] FILE* fopen(const char* path, const char* mode) {
  return openStream("fopen", path, mode);
}
extern "C" [[gnu::visibility("default")]] FILE* fopen64(const char* path, const char* mode) {
  return openStream("fopen64", path, mode);
}
