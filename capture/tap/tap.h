// The upper tap: the program's calls, above any tool.
#pragma once

#include <functional>

#include "capture/tap/calls/call_scope.h"
#include "capture/tap/tap_context.h"

namespace hsareplay::capture {

class Tap {
 public:
  // `wrappers` holds a function for each id that forwards to this object. `unload` is for a runtime that
  // would not call OnUnload.
  Tap(TapContext& context, const ApiEntries& wrappers, std::function<void()> unload)
      : context_(context), wrappers_(wrappers), unload_(std::move(unload)) {}

  // With `overTools`, there is a lower tap, and the tools' calls are left to it.
  void load(const ApiEntries& next, bool overTools);
  void unloadBeforeShutDown() { unloadsItself_ = true; }

  // Any call, by its description.
  Word record(const Function& function, Args args, Word caller);

  // `arguments` are those of the C function.
  Word recordBatch(const Function& function, const Args& arguments, Word caller);

  template <FunctionId Id, class... Words>
  Word recordSymbolQuery(Word caller, Words... arguments) {
    return context_.logs.current().foldsQuery(trace::Tap::Upper)
               ? context_.next.call<Id>(arguments...)
               : record(describe(Id), {arguments...}, caller);
  }

  // The calls of a launch loop, whose description the compiler folds away.
  template <FunctionId Id, class... Words>
  Word recordHot(Word caller, Words... arguments) {
    static constexpr const Function& kFunction = describe(Id);
    QueueTap* queue = context_.upperQueues.findFor(kFunction, std::array{arguments...}[0]);
    ThreadLog& log = context_.logs.current();
    if (isSlow_ || (LiveQueues::usesWriteIndex(kFunction.role) && queue == nullptr) ||
        context_.origins.interrupts(log, caller)) [[unlikely]]
      return record(kFunction, {arguments...}, caller);
    std::array<Word, sizeof...(Words)> words{arguments...};
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((words[I] = narrowed(kFunction.storage[I].type, words[I])), ...);
    }(std::index_sequence_for<Words...>{});

    CallScope scope(log, Kind::Enter, context_.origins.of(log, caller), trace::Tap::Upper, kFunction, words);
    Word result = 0;
    if (queue == nullptr) {
      result = context_.next.call<Id>(arguments...);
    } else if constexpr (LiveQueues::usesWriteIndex(kFunction.role)) {
      result = queue->writeIndex(kFunction, words[words.size() > 1 ? 1 : 0], words.back());
    } else {
      queue->ring(log, Id, words.back());
    }
    scope.countUpdate(words, result);
    scope.end(result);
    return result;
  }

 private:
  Word invoke(ThreadLog& log, Origin origin, const Function& function, const Args& args);
  void afterSuccess(ThreadLog& log, Origin origin, const Function& function, const Args& args);
  void countInitializations(ThreadLog& log, FunctionId function);

  TapContext& context_;
  const ApiEntries& wrappers_;
  std::function<void()> unload_;
  bool overTools_ = false;
  bool isSlow_ = false;  // Every call must go through record().
  bool unloadsItself_ = false;
  std::atomic<int> furtherInitializations_ = 0;  // Beyond the first, and not yet shut down.
};

}  // namespace hsareplay::capture
