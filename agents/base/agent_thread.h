#pragma once

#include <pthread.h>

#include <exception>
#include <thread>

#include "os/process/signals_blocked.h"

namespace hsareplay::agents {

// Starts a thread of the agent's own, which takes none of the program's POSIX signals. `body` must not throw.
// Throws std::system_error or std::bad_alloc.
template <class Body>
std::thread startThread(const char* name, Body body) {
  const SignalsBlocked blocked;
  std::thread thread([body] {
    // Throwing needs the library's thread-local storage, and glibc aborts if it cannot allocate that.
    [[maybe_unused]] const volatile int allocatesStorage = std::uncaught_exceptions();
    body();
  });
  // Playback tells an agent's thread from the program's by its name, also before the thread has run.
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

}  // namespace hsareplay::agents
