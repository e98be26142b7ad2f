#pragma once

#include <dlfcn.h>

namespace hsareplay::inline rocm {

// A symbol of the HSA runtime that the process has loaded, also if it came in with RTLD_LOCAL. Null if there
// is no runtime, or if it lacks the symbol, as ROCr lacks those of the mock.
inline void* inRuntime(const char* symbol) {
  void* runtime = ::dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* found = runtime != nullptr ? ::dlsym(runtime, symbol) : nullptr;
  if (runtime != nullptr) ::dlclose(runtime);
  ::dlerror();
  return found;
}

}  // namespace hsareplay::inline rocm
