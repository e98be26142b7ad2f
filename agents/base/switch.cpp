#include "agents/base/switch.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <vector>

namespace hsareplay::agents {
namespace {

enum Wish : int { kNoWish, kStop, kResume };

std::atomic<int> gWish{kNoWish};
std::atomic<void (*)(bool)> gListener{nullptr};

// Returns the strongest of what the libraries held before. kNoWish only asks.
int tellAllLibraries(Wish wish) {
  // Opening a library from inside the iteration would take the loader's locks in the wrong order.
  std::vector<std::string> names;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &names);
  int held = kNoWish;
  for (const std::string& name : names) {
    void* library = name.empty() ? nullptr : ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    if (void* state = ::dlsym(library, "hsareplay_profiling_state"))
      held = std::max(held, reinterpret_cast<int (*)(int)>(state)(wish));
    ::dlclose(library);
  }
  ::dlerror();
  return held;
}

}  // namespace

std::optional<bool> listenToSwitch(void (*listener)(bool resumed)) {
  gListener = listener;
  const int wish = tellAllLibraries(kNoWish);
  return wish == kNoWish ? std::nullopt : std::optional(wish == kResume);
}

#pragma GCC visibility push(default)
extern "C" {

int hsareplay_profiling_state(int wish) {
  if (wish == kNoWish) return gWish;
  const int held = gWish.exchange(wish);
  if (const auto listener = gListener.load()) listener(wish == kResume);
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
