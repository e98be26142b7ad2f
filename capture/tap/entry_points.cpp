// What ROCr calls: the tool protocol, and one wrapper for each function of the API table.
#include <pthread.h>

#include "capture/tap/tap.h"
#include "trace/api_thunks.h"

namespace hsareplay::capture {
namespace {

using namespace trace;

Tap* gTap = nullptr;
bool gLoaded = false;

struct ToTap {
  template <FunctionId Id, class... Words>
  [[gnu::always_inline]] static Word call(Word caller, Words... words) {
    constexpr const Function& kFunction = describe(Id);
    if constexpr (kFunction.valuesOnly && kFunction.role >= Role::Load &&
                  kFunction.role <= Role::CasWriteIndex) {
      return gTap->recordHot<Id>(caller, words...);
    } else {
      return gTap->record(kFunction, {words...}, caller);
    }
  }
};

// A process that the recorder did not start itself has only this to show that it was not killed.
[[gnu::destructor]] void noteExit() {
  if (gTap != nullptr) gTap->logs().current().writeDetail(Origin::Program, fb::ExitingT{});
}

void load(const RootTable& table) {
  // ROCr 5.2 loads a tool as often as it is named.
  if (gLoaded && !gTap->logs().abandoned()) return;
  if (gTap == nullptr || gTap->logs().abandoned()) {
    const bool isFirst = gTap == nullptr;
    static const ApiEntries kWrappers = makeThunks<ToTap>();
    gTap = new Tap(table, kWrappers);
    if (isFirst) pthread_atfork(nullptr, nullptr, [] { gTap->logs().abandonAfterFork(); });
  }
  gTap->load(table);
  gLoaded = true;
}

}  // namespace
}  // namespace hsareplay::capture

// NOLINTBEGIN(readability-identifier-naming): ROCr looks these names up.

// It never returns false: ROCr 5.2 would close the library and look up OnUnload in it all the same.
extern "C" [[gnu::visibility("default")]] bool OnLoad(const hsareplay::trace::RootTable* table,
                                                      std::uint64_t /*version*/,
                                                      std::uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  try {
    hsareplay::capture::load(*table);
  } catch (const std::exception& error) {
    hsareplay::capture::warn(std::string("this process is not recorded: ") + error.what());
  }
  return true;
}

extern "C" [[gnu::visibility("default")]] void OnUnload() {
  using namespace hsareplay::capture;
  if (std::exchange(gLoaded, false)) gTap->unload();
}

// NOLINTEND(readability-identifier-naming)
