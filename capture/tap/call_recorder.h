// Records any call by its description in the API table. Both taps use it.
#pragma once

#include "capture/tap/call_scope.h"
#include "capture/tap/live_signals.h"

namespace hsareplay::capture {

// The handle that a call left in its last parameter.
inline Word createdBy(const trace::Function& function, const trace::Args& args) {
  return *trace::toPointer<const Word>(args[function.arity - 1]);
}

void logUnseenInit(ThreadLog& log);

// While this exists, what a tool calls on this thread is capture's own doing, and is not recorded.
class Probing {
 public:
  explicit Probing(ThreadLog& log) : log_(log), was_(std::exchange(log.probing, true)) {}
  Probing(const Probing&) = delete;
  Probing& operator=(const Probing&) = delete;
  ~Probing() { log_.probing = was_; }

 private:
  ThreadLog& log_;
  bool was_;
};

class CallRecorder {
 public:
  CallRecorder(ThreadLogs& logs, const trace::ApiEntries& runtime, LiveSignals& signals, trace::Tap tap)
      : logs_(logs), runtime_(runtime), signals_(signals), tap_(tap) {}

  // `invoke` makes the call, with arguments whose callback has been replaced.
  template <class Invoke>
  Word record(ThreadLog& log, Origin origin, const trace::Function& function, trace::Args args,
              Invoke invoke) {
    const auto thunk = [](void* callable, const trace::Args& live) {
      return (*static_cast<Invoke*>(callable))(live);
    };
    return record(log, origin, function, args, thunk, &invoke);
  }

 private:
  Word record(ThreadLog& log, Origin origin, const trace::Function& function, trace::Args& args,
              Word (*invoke)(void*, const trace::Args&), void* callable);
  void appendInputs(trace::Buffer& data, const trace::Function& function, const trace::Args& args) const;
  void appendOutputs(trace::Buffer& data, const trace::Function& function, const trace::Args& args) const;
  trace::Bytes attributeWritten(const trace::Function& function, std::size_t param,
                                const trace::Args& args) const;

  ThreadLogs& logs_;
  const trace::ApiEntries& runtime_;
  LiveSignals& signals_;
  const trace::Tap tap_;
};

}  // namespace hsareplay::capture
