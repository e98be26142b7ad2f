// Records any call by its description in the API table, and the callbacks that it takes. Both taps use it.
#pragma once

#include "capture/tap/tap_context.h"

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

Word recordCall(TapContext& context, trace::Tap tap, ThreadLog& log, Origin origin, const Function& function,
                Args& args, Word (*invoke)(void*, const Args&), void* callable);

// `invoke` makes the call, with arguments whose callback has been replaced.
template <class Invoke>
Word recordCall(TapContext& context, trace::Tap tap, ThreadLog& log, Origin origin, const Function& function,
                Args args, Invoke invoke) {
  const auto thunk = [](void* callable, const Args& live) { return (*static_cast<Invoke*>(callable))(live); };
  return recordCall(context, tap, log, origin, function, args, thunk, &invoke);
}

}  // namespace hsareplay::capture
