// The two events of a call or a callback, and the thread's state between them.
#pragma once

#include "capture/tap/thread_log.h"

namespace hsareplay::capture {

// If an exception or a cancellation unwinds the scope, it still ends, with HSA_STATUS_ERROR.
class CallScope {
 public:
  [[gnu::always_inline]] CallScope(ThreadLog& log, Kind kind, Origin origin, trace::Tap tap,
                                   const Function& function, std::span<const Word> words, Bytes data = {})
      : log_(log),
        function_(function),
        origin_(origin),
        tap_(tap),
        isCallback_(kind == Kind::CallbackEnter),
        wasInsideCall_(log.insideCall),
        outerOrigin_(log.origin) {
    log.setWriting(true);
    log.append(kind, origin, function.id, words, data, tap);
    log.insideCall = !isCallback_;
    log.origin = origin;
    log.openCalls.add(1);
    if (isPoll(function.role)) log.polls.add(1);
    if (isProgress(function.role)) log.actions.add(1);
    if (readsSignal(function.role))
      log.awaitedSignal.set(waitsForSeveral(function.role) ? kSeveralSignals : words[0]);
    log.setWriting(false);
  }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

  [[gnu::always_inline]] ~CallScope() {
    if (!ended_) [[unlikely]]
      unwind();
  }

  [[gnu::always_inline]] void end(Word result, Bytes outputs = {}) {
    const bool hasResult = isCallback_ || function_.result != Type::Void;
    log_.setWriting(true);
    log_.append(isCallback_ ? Kind::CallbackReturn : Kind::Return, origin_, function_.id,
                std::span(&result, hasResult ? 1 : 0), outputs, tap_);
    log_.insideCall = wasInsideCall_;
    log_.origin = outerOrigin_;
    log_.openCalls.add(~Word{0});
    log_.setWriting(false);
    ended_ = true;
  }

 private:
  [[gnu::noinline]] void unwind() { end(0x1000); }

  ThreadLog& log_;
  const Function& function_;
  Origin origin_;
  trace::Tap tap_;
  bool isCallback_;
  bool wasInsideCall_;
  Origin outerOrigin_;
  bool ended_ = false;
};

}  // namespace hsareplay::capture
