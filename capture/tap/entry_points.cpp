// What ROCr calls: the tool protocol, and each tap's wrapper for each function of the API table.
//
// A profiler wraps the API table, and adds calls and packets of its own, so there are two taps. The upper one
// is above every tool and sees what the program asks for. The lower one is beneath them and sees what reaches
// the runtime. With no tool between them, the lower one is left out.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "capture/tap/calls/call_recorder.h"
#include "capture/tap/calls/unknown_calls.h"
#include "capture/tap/lower_tap.h"
#include "capture/tap/machine_probe.h"
#include "capture/tap/positions/positions.h"
#include "capture/tap/queues/sampler.h"
#include "capture/tap/tap.h"
#include "rocm/api/thunks.h"

namespace hsareplay::capture {
namespace {

using namespace trace;

ApiEntries entriesOf(const RootTable& table) {
  ApiEntries entries;
  forEachSlot(table, [&](FunctionId id, Entry slot) { entries[id] = slot; });
  return entries;
}

// Never destroyed: runtimes call in from their exit handlers, after static destructors have run.
class Capture {
 public:
  // The wrappers hold a function for each id that forwards to that tap. Throws Error.
  Capture(const RootTable& table, const ApiEntries& upperWrappers, const ApiEntries& lowerWrappers)
      : upperWrappers_(upperWrappers), lowerWrappers_(lowerWrappers), context_(table) {}

  // Inside hsa_init, before the tools are loaded, if it is called at all.
  void loadLower(const RootTable& table) {
    if (hasLower_ || hasUpper_) return;
    hasLower_ = true;
    begin(table);
    lower_.expectTools();
    forEachSlot(table, [&](FunctionId id, Entry& slot) { slot = lowerWrappers_[id]; });
  }

  // Inside hsa_init, after the tools are loaded.
  void loadUpper(const RootTable& table) {
    // ROCr 5.2 loads a tool as often as it is named.
    if (std::exchange(hasUpper_, true)) return;
    if (!hasLower_) begin(table);
    ApiEntries next = entriesOf(table);
    std::vector<FunctionId> wrapped;
    std::vector<Word> wrappers;
    forEachSlot(table, [&](FunctionId id, Entry slot) {
      if (!hasLower_ || slot == lowerWrappers_[id]) return;
      wrapped.push_back(id);
      wrappers.push_back(toWord(slot));
    });
    context_.origins.findTools(wrappers);

    ThreadLog& log = context_.logs.current();
    for (const fb::ModuleT& tool : context_.origins.tools()) log.writeDetail(Origin::Program, tool);
    const bool overTools = hasLower_ && (!wrapped.empty() || !context_.origins.tools().empty());
    if (overTools) {
      log.writeDetail(Origin::Program, lower_.learnOfTools(wrapped));
      const Probing probing(log);
      fetchLoaderExtension(next);
    }
    upper_.load(overTools ? next : context_.runtime, overTools);
    sampler_ = std::make_unique<Sampler>(context_, overTools);

    forEachSlot(table, [&](FunctionId id, Entry& slot) { slot = upperWrappers_[id]; });
    wrapUnknownSlots(context_, table);
  }

  // Inside the last hsa_shut_down, or just before it.
  void unload() {
    hasLower_ = false;
    // The child of a fork has no sampler to join.
    if (!std::exchange(hasUpper_, false) || context_.logs.abandoned()) return;
    sampler_.reset();
    ThreadLog& log = context_.logs.current();
    const Probing probing(log);
    context_.upperQueues.clear(log);
    context_.lowerQueues.clear(log);
    context_.adoption.clear();
    context_.signals.clear();
    context_.contents.stop();
    log.unloadedRuntime = true;
  }

  ThreadLogs& logs() { return context_.logs; }
  Tap& upper() { return upper_; }
  LowerTap& lower() { return lower_; }

 private:
  // A tool is loaded inside the first hsa_init, and so never sees that call.
  void begin(const RootTable& table) {
    context_.runtime = entriesOf(table);
    fetchLoaderExtension(context_.runtime);
    ThreadLog& log = context_.logs.current();
    const Probing probing(log);
    logUnseenInit(log);
    log.writeDetail(Origin::Program, context_.origins.runtime());
    logMachine(context_.runtime, log);
    context_.faults.start();
    context_.contents.start();
  }

  const ApiEntries& upperWrappers_;
  const ApiEntries& lowerWrappers_;
  TapContext context_;
  LowerTap lower_{context_};
  Tap upper_{context_, upperWrappers_, [this] { unload(); }};
  std::unique_ptr<Sampler> sampler_;
  bool hasLower_ = false;
  bool hasUpper_ = false;
};

Capture* gCapture = nullptr;

struct ToUpperTap {
  template <FunctionId Id, class... Words>
  [[gnu::always_inline]] static Word call(Word caller, Words... words) {
    constexpr const Function& kFunction = describe(Id);
    if constexpr (kFunction.valuesOnly && accessesSignalOrIndex(kFunction.role)) {
      return gCapture->upper().recordHot<Id>(caller, words...);
    } else if constexpr (queriesSymbol(Id)) {
      return gCapture->upper().recordSymbolQuery<Id>(caller, words...);
    } else {
      return gCapture->upper().record(kFunction, {words...}, caller);
    }
  }
  static Word callBatch(const Function& function, Word caller, const Args& arguments) {
    return gCapture->upper().recordBatch(function, arguments, caller);
  }
};

struct ToLowerTap {
  template <FunctionId Id, class... Words>
  static Word call(Word caller, Words... words) {
    return gCapture->lower().record(describe(Id), {words...}, caller);
  }
  static Word callBatch(const Function& function, Word caller, const Args& arguments) {
    return gCapture->lower().recordBatch(function, arguments, caller);
  }
};

[[gnu::always_inline]] inline void writeSpan(Kind kind, std::span<const Word> words, Bytes data = {}) {
  ThreadLog& log = gCapture->logs().current();
  if (!log.isWriting) log.write(kind, Origin::Program, FunctionId::None, words, data);
}

constexpr SpanSink kSpanSink{
    [](const Span& span, std::string_view name) { writeSpan(Kind::SpanEnter, wordsOf(span), bytesOf(name)); },
    [](Word status, Word created) { writeSpan(Kind::SpanExit, std::array{status, created}); }};

// A process that the recorder did not start itself has only this to show that it was not killed.
[[gnu::destructor]] void noteExit() {
  if (gCapture != nullptr) gCapture->logs().current().writeDetail(Origin::Program, fb::ExitingT{});
}

Capture& captureFor(const RootTable& table) {
  if (gCapture != nullptr && !gCapture->logs().abandoned()) return *gCapture;
  const bool isFirst = gCapture == nullptr;
  static const ApiEntries kUpper = makeThunks<ToUpperTap>();
  static const ApiEntries kLower = makeThunks<ToLowerTap>();
  gCapture = new Capture(table, kUpper, kLower);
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
    if (hsareplay_spans_attach != nullptr) hsareplay_spans_attach(&kSpanSink);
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
