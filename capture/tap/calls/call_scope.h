// The two events of a call or a callback, and the thread's state between them.
#pragma once

#include "capture/tap/thread_log.h"

namespace hsareplay::capture {

// If an exception or a cancellation unwinds the scope, it still ends, with HSA_STATUS_ERROR.
class CallScope {
 public:
  [[gnu::always_inline]] CallScope(ThreadLog& log, Kind kind, Origin origin, trace::Tap tap,
                                   const Function& function, std::span<const Word> words, Bytes data = {})
      : open_{log, function, origin, tap, kind == Kind::CallbackEnter, log.insideCall, log.origin} {
    log.setWriting(true);
    log.append(kind, origin, function.id, words, data, tap);
    log.insideCall = !open_.isCallback;
    log.origin = origin;
    log.openCalls.add(1);
    if (isPoll(function.role)) log.polls.add(1);
    if (isProgress(function.role) && !trace::canRepeat(function.role)) log.actions.add(1);
    if (readsSignal(function.role))
      log.awaitedSignal.set(waitsForSeveral(function.role) ? kSeveralSignals : words[0]);
    log.setWriting(false);
  }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

  [[gnu::always_inline]] ~CallScope() {
    if (!ended_) [[unlikely]]
      unwind(open_);
  }

  [[gnu::always_inline]] void end(Word result, Bytes outputs = {}) {
    open_.end(result, outputs);
    ended_ = true;
  }

  // Only the result tells whether a compare-and-swap or an exchange was an action or a poll.
  [[gnu::always_inline]] void countUpdate(std::span<const Word> args, Word result) const {
    const Function& function = open_.function;
    if (isPoll(function.role) || !trace::canRepeat(function.role)) return;
    (trace::wasPoll(function, args, result) ? open_.log.polls : open_.log.actions).add(1);
    if (writesSignal(function.role)) open_.log.awaitedSignal.set(args[0]);
  }

 private:
  struct Open {
    ThreadLog& log;
    const Function& function;
    Origin origin;
    trace::Tap tap;
    bool isCallback;
    bool wasInsideCall;
    Origin outerOrigin;

    [[gnu::always_inline]] void end(Word result, Bytes outputs) const {
      const bool hasResult = isCallback || function.result != Type::Void;
      log.setWriting(true);
      log.append(isCallback ? Kind::CallbackReturn : Kind::Return, origin, function.id,
                 std::span(&result, hasResult ? 1 : 0), outputs, tap);
      log.insideCall = wasInsideCall;
      log.origin = outerOrigin;
      log.openCalls.add(~Word{0});
      log.setWriting(false);
    }
  };

  // It takes a copy. If the scope's address were passed, the compiler could not fold its constants into
  // end().
  [[gnu::noinline]] static void unwind(Open open) { open.end(0x1000, {}); }

  Open open_;
  bool ended_ = false;
};

}  // namespace hsareplay::capture
