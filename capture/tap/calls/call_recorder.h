// Records any call by its description in the API table. Both taps use it.
#pragma once

#include "capture/tap/calls/call_scope.h"
#include "capture/tap/queues/live_signals.h"

namespace hsareplay::capture {

// The handle that a successful call has created.
inline Word createdBy(const Function& function, const Args& args) {
  return *toPointer<const Word>(function.argument(args, Usage::Created));
}

void logUnseenInit(ThreadLog& log);

// While this exists, what a tool calls on this thread is capture's own doing, and is not recorded.
struct Probing : Scoped<bool> {
  explicit Probing(ThreadLog& log) : Scoped(log.probing, true) {}
};

class CallRecorder {
 public:
  CallRecorder(ThreadLogs& logs, const ApiEntries& runtime, LiveSignals& signals, trace::Tap tap)
      : logs_(logs), runtime_(runtime), signals_(signals), tap_(tap) {}

  // `invoke` makes the call, with arguments whose callback has been replaced.
  template <class Invoke>
  Word record(ThreadLog& log, Origin origin, const Function& function, Args args, Invoke invoke) {
    const auto thunk = [](void* callable, const Args& live) {
      return (*static_cast<Invoke*>(callable))(live);
    };
    return record(log, origin, function, args, thunk, &invoke);
  }

 private:
  Word record(ThreadLog& log, Origin origin, const Function& function, Args& args,
              Word (*invoke)(void*, const Args&), void* callable);
  void appendInputs(Buffer& data, const Function& function, const Args& args) const;
  void appendOutputs(Buffer& data, const Function& function, const Args& args) const;
  Bytes attributeWritten(const Function& function, std::size_t param, const Args& args) const;

  ThreadLogs& logs_;
  const ApiEntries& runtime_;
  LiveSignals& signals_;
  const trace::Tap tap_;
};

}  // namespace hsareplay::capture
