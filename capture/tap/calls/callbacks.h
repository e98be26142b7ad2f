// Puts a recording trampoline between the runtime and each of the program's callbacks.
#pragma once

#include <memory>

#include "capture/tap/thread_log.h"

namespace hsareplay::capture {

struct Registration {
  ThreadLogs* logs = nullptr;
  const Function* function = nullptr;
  Origin origin = Origin::Program;  // A callback's calls belong to whoever registered it.
  trace::Tap tap = trace::Tap::Upper;
  Word number = 0;
  Entry callback = nullptr;
  Word data = 0;
};

// Lives for the duration of the call that takes the callback.
class CallbackWrap {
 public:
  // Replaces the callback and its data in `args`, if `function` has one and it is not null. If it throws,
  // `args` is unchanged.
  CallbackWrap(ThreadLogs& logs, const Function& function, Origin origin, trace::Tap tap, Args& args);

  // What the trace holds in the callback's place; 0 if there is none.
  Word number() const { return number_; }

  // The call succeeded, so the runtime may call back at any time from now on.
  void keep() { static_cast<void>(registered_.release()); }

 private:
  Word number_ = 0;
  Registration iteration_;
  std::unique_ptr<Registration> registered_;
};

}  // namespace hsareplay::capture
