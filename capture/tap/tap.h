// The capture library's state in a recorded process, and the recording of one call.
#pragma once

#include "capture/tap/call_scope.h"
#include "capture/tap/origins.h"
#include "capture/tap/sampler.h"

namespace hsareplay::capture {

// Never destroyed: runtimes call in from their exit handlers, after static destructors have run.
class Tap {
 public:
  // `wrappers` holds a function for each id that forwards to this object. Throws Error.
  Tap(const trace::RootTable& table, const trace::ApiEntries& wrappers);

  // The runtime was initialised, or is shutting down. Either can happen several times.
  void load(const trace::RootTable& table);
  void unload();

  ThreadLogs& logs() { return logs_; }

  // Any call, by its description.
  Word record(const trace::Function& function, trace::Args args, Word caller);

  // The calls of a launch loop, whose description the compiler folds away.
  template <FunctionId Id, class... Words>
  Word recordHot(Word caller, Words... arguments) {
    using trace::Role;
    static constexpr const trace::Function& kFunction = trace::describe(Id);
    std::array<Word, sizeof...(Words)> words{arguments...};
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((words[I] = narrowed(kFunction.storage[I].type, words[I])), ...);
    }(std::index_sequence_for<Words...>{});

    ThreadLog& log = logs_.current();
    CallScope scope(log, Kind::Enter, origins_.of(log, caller), kFunction, words);
    constexpr bool kUsesWriteIndex = writesIndex(kFunction.role) || kFunction.role == Role::LoadWriteIndex;
    QueueTap* queue = nullptr;
    if constexpr (kUsesWriteIndex) queue = objects_.findByQueue(words[0]);
    if constexpr (kFunction.role == Role::Store) queue = objects_.findByDoorbell(words[0]);

    Word result = 0;
    if (queue == nullptr) {
      result = next_.call<Id>(arguments...);
    } else if constexpr (kUsesWriteIndex) {
      result = queue->writeIndex(kFunction, words[words.size() > 1 ? 1 : 0], words.back());
    } else {
      queue->ring(log, Id, words.back());
    }
    scope.end(result);
    return result;
  }

 private:
  void appendInputs(trace::Buffer& data, const trace::Function& function, const trace::Args& args);
  void appendOutputs(trace::Buffer& data, const trace::Function& function, const trace::Args& args) const;
  trace::Bytes attributeWritten(const trace::Function& function, std::size_t param,
                                const trace::Args& args) const;
  void beforeCall(ThreadLog& log, const trace::Function& function, const trace::Args& args);
  void afterSuccess(ThreadLog& log, Origin origin, const trace::Function& function, const trace::Args& args);
  void countInitializations(ThreadLog& log, FunctionId function);
  void wrapLoaderTable(Word table, std::size_t slots) const;

  const trace::ApiEntries& wrappers_;
  trace::ApiEntries next_;
  Origins origins_;
  ThreadLogs logs_;
  LiveObjects objects_;
  std::unique_ptr<Sampler> sampler_;
  std::atomic<int> furtherInitializations_ = 0;  // Beyond the first, and not yet shut down.
};

}  // namespace hsareplay::capture
