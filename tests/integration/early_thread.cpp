// A library to preload that starts an idle thread before main, as rocprofiler-sdk does. The thread blocks no
// signal, so the kernel may hand it any signal that is sent to the process.
#include <pthread.h>
#include <unistd.h>

namespace {

[[noreturn]] void* idle(void* /*unused*/) {
  for (;;) ::pause();
}

[[gnu::constructor]] void startThread() {
  pthread_t thread{};
  pthread_create(&thread, nullptr, idle, nullptr);
}

}  // namespace
