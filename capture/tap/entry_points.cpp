// What ROCr calls: the tool protocol, and each tap's wrapper for each function of the API table.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "capture/tap/capture.h"
#include "capture/tap/positions/positions.h"
#include "rocm/api/thunks.h"

namespace hsareplay::capture {
namespace {

using namespace trace;

Capture* gCapture = nullptr;

struct ToUpperTap {
  template <FunctionId Id, class... Words>
  [[gnu::always_inline]] static Word call(Word caller, Words... words) {
    constexpr const Function& kFunction = describe(Id);
    if constexpr (kFunction.valuesOnly && accessesSignalOrIndex(kFunction.role)) {
      return gCapture->upper().recordHot<Id>(caller, words...);
    } else {
      return gCapture->upper().record(kFunction, {words...}, caller);
    }
  }
};

struct ToLowerTap {
  template <FunctionId Id, class... Words>
  static Word call(Word caller, Words... words) {
    return gCapture->lower().record(describe(Id), {words...}, caller);
  }
};

// A process that the recorder did not start itself has only this to show that it was not killed.
[[gnu::destructor]] void noteExit() {
  if (gCapture != nullptr) gCapture->logs().current().writeDetail(Origin::Program, fb::ExitingT{});
}

Capture& captureFor(const RootTable& table) {
  if (gCapture != nullptr && !gCapture->logs().abandoned()) return *gCapture;
  const bool isFirst = gCapture == nullptr;
  static const ApiEntries kUpper = makeThunks<ToUpperTap>();
  static const ApiEntries kLower = makeThunks<ToLowerTap>();
  gCapture = new Capture(table, {kUpper, kLower});
  if (isFirst) pthread_atfork(nullptr, nullptr, [] { gCapture->logs().abandonAfterFork(); });
  return *gCapture;
}

// From 6.0 on, the table's version says that ROCr will load the preloaded part after all others.
bool isLoadedAgainLater(const RootTable& table) {
  const bool preloaded = ::dlsym(RTLD_DEFAULT, kAboveMarker) != nullptr;
  ::dlerror();
  return preloaded && table.version.major >= 2;
}

void loadAt(Position position, const RootTable& table) {
  // Said once, though a process comes here several times.
  static pid_t failedIn = 0;
  if (failedIn == ::getpid()) return;
  try {
    if (position == Position::Below) return captureFor(table).loadLower(table);
    if (position == Position::InList && isLoadedAgainLater(table)) return;
    captureFor(table).loadUpper(table);
    if (position == Position::AfterRegistration) gCapture->upper().unloadBeforeShutDown();
  } catch (const std::exception& error) {
    failedIn = ::getpid();
    if (gCapture != nullptr && !gCapture->logs().abandoned()) return gCapture->logs().stop(error);
    warn("this process is not recorded: ", error.what());
  }
}

}  // namespace
}  // namespace hsareplay::capture

// NOLINTBEGIN(readability-identifier-naming): ROCr looks these names up.

extern "C" [[gnu::visibility("default")]] void hsareplay_capture_load(hsareplay::capture::Position position,
                                                                      const void* table) {
  hsareplay::capture::loadAt(position, *static_cast<const hsareplay::RootTable*>(table));
}

// OnLoad never returns false: ROCr 5.2 would close the library and look up OnUnload in it all the same.
extern "C" [[gnu::visibility("default")]] bool OnLoad(const void* table, std::uint64_t /*version*/,
                                                      std::uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  hsareplay_capture_load(hsareplay::capture::Position::InList, table);
  return true;
}

extern "C" [[gnu::visibility("default")]] void OnUnload() {
  if (hsareplay::capture::gCapture != nullptr) hsareplay::capture::gCapture->unload();
}

// NOLINTEND(readability-identifier-naming)
