// The upper tap: the program's calls, above any tool.
#pragma once

#include <functional>

#include "capture/tap/calls/call_recorder.h"
#include "capture/tap/calls/origins.h"
#include "capture/tap/contents/content_tap.h"
#include "capture/tap/queues/fault_watch.h"
#include "capture/tap/queues/live_queues.h"

namespace hsareplay::capture {

class Tap {
 public:
  // `wrappers` holds a function for each id that forwards to this object. `unload` is for a runtime that
  // would not call OnUnload.
  Tap(ThreadLogs& logs, const Origins& origins, const ApiEntries& runtime, LiveSignals& signals,
      FaultWatch& faults, ContentTap& contents, const ApiEntries& wrappers, std::function<void()> unload);

  // With `overTools`, there is a lower tap, and the tools' calls are left to it.
  void load(const ApiEntries& next, bool overTools);
  void unloadBeforeShutDown() { unloadsItself_ = true; }

  LiveQueues& queues() { return queues_; }

  // Any call, by its description.
  Word record(const Function& function, Args args, Word caller);

  // The calls of a launch loop, whose description the compiler folds away.
  template <FunctionId Id, class... Words>
  Word recordHot(Word caller, Words... arguments) {
    static constexpr const Function& kFunction = describe(Id);
    if (isSlow_) [[unlikely]]
      return record(kFunction, {arguments...}, caller);
    std::array<Word, sizeof...(Words)> words{arguments...};
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((words[I] = narrowed(kFunction.storage[I].type, words[I])), ...);
    }(std::index_sequence_for<Words...>{});

    ThreadLog& log = logs_.current();
    CallScope scope(log, Kind::Enter, origins_.of(log, caller), trace::Tap::Upper, kFunction, words);
    Word result = 0;
    if (QueueTap* queue = queues_.findFor(kFunction, words[0]); queue == nullptr) {
      result = next_.call<Id>(arguments...);
    } else if constexpr (LiveQueues::usesWriteIndex(kFunction.role)) {
      result = queue->writeIndex(kFunction, words[words.size() > 1 ? 1 : 0], words.back());
    } else {
      queue->ring(log, Id, words.back());
    }
    scope.end(result);
    return result;
  }

 private:
  Word invoke(ThreadLog& log, Origin origin, const Function& function, const Args& args);
  void afterSuccess(ThreadLog& log, Origin origin, const Function& function, const Args& args);
  void countInitializations(ThreadLog& log, FunctionId function);

  ThreadLogs& logs_;
  const Origins& origins_;
  const ApiEntries& runtime_;
  FaultWatch& faults_;
  ContentTap& contents_;
  const ApiEntries& wrappers_;
  std::function<void()> unload_;
  ApiEntries next_;
  CallRecorder recorder_;
  LiveQueues queues_;
  bool overTools_ = false;
  bool isSlow_ = false;  // Every call must go through record().
  bool unloadsItself_ = false;
  std::atomic<int> furtherInitializations_ = 0;  // Beyond the first, and not yet shut down.
};

}  // namespace hsareplay::capture
