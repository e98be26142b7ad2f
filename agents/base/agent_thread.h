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
  return std::thread([name, body] {
    pthread_setname_np(pthread_self(), name);
    // Throwing needs the library's thread-local storage, and glibc aborts if it cannot allocate that.
    [[maybe_unused]] const volatile int allocatesStorage = std::uncaught_exceptions();
    body();
  });
}

}  // namespace hsareplay::agents
