#include "agents/base/switch.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>

#include "os/process/loaded_libraries.h"

namespace hsareplay::agents {
namespace {

enum Request : int { kNoRequest, kStop, kResume };

std::atomic<int> gRequest{kNoRequest};
std::atomic<void (*)(bool)> gListener{nullptr};

// Passes the request to every agent, and returns the highest request that any held before. kNoRequest only
// queries.
int tellAllLibraries(Request request) {
  int held = kNoRequest;
  std::vector<std::string> names;
  try {
    names = loadedLibraryNames();
  } catch (const std::bad_alloc&) {
    return held;  // The request is lost, and the program goes on.
  }
  for (const std::string& name : names) {
    void* library = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    if (void* state = ::dlsym(library, "hsareplay_profiling_state"))
      held = std::max(held, reinterpret_cast<int (*)(int)>(state)(request));
    ::dlclose(library);
  }
  ::dlerror();
  return held;
}

}  // namespace

std::optional<bool> listenToSwitch(void (*listener)(bool resumed)) {
  gListener = listener;
  const int request = tellAllLibraries(kNoRequest);
  return request == kNoRequest ? std::nullopt : std::optional(request == kResume);
}

#pragma GCC visibility push(default)
extern "C" {

int hsareplay_profiling_state(int request) {
  if (request == kNoRequest) return gRequest;
  const int held = gRequest.exchange(request);
  if (const auto listener = gListener.load()) listener(request == kResume);
  return held;
}

void hsareplay_stop_profiling() { tellAllLibraries(kStop); }
void hsareplay_resume_profiling() { tellAllLibraries(kResume); }

// NOLINTBEGIN(readability-identifier-naming): programs that were written for CodeXL look these names up.
void amdtCodeXLStopProfiling() { tellAllLibraries(kStop); }
void amdtCodeXLResumeProfiling() { tellAllLibraries(kResume); }
// NOLINTEND(readability-identifier-naming)
}
#pragma GCC visibility pop

}  // namespace hsareplay::agents
