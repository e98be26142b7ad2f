// How the mock sees to it that rocprofiler-sdk uses the stand-in for aqlprofile where the command has not
// preloaded it, as in the test kit. AMD's library builds real PM4, which the mock's device does not run.
#pragma once

#include <dlfcn.h>
#include <fmt/core.h>

#include <string>

#include "rocm/aqlprofile.h"

namespace hsareplay::mock {

// Call this before loading a tool. A library that is loaded serves every later request for its name, whatever
// the requester's RPATH says. Null if the stand-in is not beside the mock.
inline void* openAqlProfileStandIn() {
  Dl_info mock{};
  if (::dladdr(reinterpret_cast<void*>(&openAqlProfileStandIn), &mock) == 0) return nullptr;
  const std::string path = mock.dli_fname;
  void* library = ::dlopen((path.substr(0, path.rfind('/') + 1) + aqlprofile::kLibrary).c_str(), RTLD_LAZY);
  ::dlerror();
  return library;
}

// `findInSdk` looks a symbol up as the SDK does.
inline void warnOfOtherAqlProfile(void* (*findInSdk)(const char*)) {
  constexpr const char* kFunction = "aqlprofile_pmc_create_packets";
  void* used = findInSdk(kFunction);
  Dl_info other{};
  if (::dladdr(used, &other) == 0) return;
  if (void* own = openAqlProfileStandIn(); own != nullptr && ::dlsym(own, kFunction) == used) return;
  fmt::print(stderr,
             "hsareplay: warning: every counter will be 0, because the profiler uses {}. Put hsareplay's {} "
             "first in LD_PRELOAD\n",
             other.dli_fname, aqlprofile::kLibrary);
}

}  // namespace hsareplay::mock
