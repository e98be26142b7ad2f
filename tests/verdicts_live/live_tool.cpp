// The tool's part in those of live_program's scenarios whose bug is a tool's. It reads the program's
// arguments.
#include <dlfcn.h>
#include <hsa/hsa_api_trace.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace {

std::string_view gScenario;
bool gIsFixed = false;

struct Sampler {
  std::mutex mutex;
  std::condition_variable ready;
  bool waits = false;
  bool stops = false;
  std::thread thread;
};
Sampler* gSampler = nullptr;

void startSampler() {
  gSampler = new Sampler;
  gSampler->thread = std::thread([] {
    std::unique_lock lock(gSampler->mutex);
    gSampler->waits = true;
    gSampler->ready.wait(lock, [] { return gSampler->stops; });
  });
  for (;; usleep(1000)) {
    if (const std::lock_guard lock(gSampler->mutex); gSampler->waits) return;
  }
}

void stopSampler() {
  if (gIsFixed) {
    {
      const std::lock_guard lock(gSampler->mutex);
      gSampler->stops = true;
    }
    gSampler->ready.notify_all();
    gSampler->thread.join();
  }
  gSampler->ready.~condition_variable();
}

void awaitChildren() {
  while (waitpid(-1, nullptr, WNOHANG) >= 0) usleep(50'000);
}

std::atomic_flag gLogLock;

void takeLogLock() {
  while (gLogLock.test_and_set()) {
  }
}

// The thread never lets go, so that every fork finds the lock taken.
void startLogger() {
  std::thread([] {
    takeLogLock();
    for (;;) usleep(20'000);
  }).detach();
  while (!gLogLock.test()) usleep(1000);
  pthread_atfork(nullptr, nullptr, [] {
    if (gIsFixed) gLogLock.clear();
    takeLogLock();
  });
}

struct Wrapped {
  decltype(hsa_queue_destroy)* destroy;
};
Wrapped* gWrapped = nullptr;

hsa_status_t destroyQueue(hsa_queue_t* queue) { return gWrapped->destroy(queue); }

void freeWrapped() {
  delete gWrapped;
  gWrapped = nullptr;
}

[[gnu::constructor]] void readArguments(int argc, char** argv) {
  gScenario = argc > 1 ? argv[1] : "";
  gIsFixed = argc > 2 && std::string_view(argv[2]) == "fixed";
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): ROCr looks these names up.
extern "C" [[gnu::visibility("default")]] bool OnLoad(HsaApiTable* table, uint64_t /*version*/,
                                                      uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  if (gScenario == "condition_destroyed_with_waiter") startSampler();
  if (gScenario == "spin_lock_held_at_fork") startLogger();
  if (gScenario == "tool_gone_at_exit") {
    gWrapped = new Wrapped{table->core_->hsa_queue_destroy_fn};
    table->core_->hsa_queue_destroy_fn = destroyQueue;
  }
  if (gIsFixed) return true;
  if (gScenario == "init_reentered") reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "ensureRuntime"))();
  if (gScenario == "exit_polls_for_children") return std::atexit(awaitChildren) == 0;
  return gScenario != "tool_gone_at_exit" || std::atexit(freeWrapped) == 0;
}

extern "C" [[gnu::visibility("default")]] void OnUnload() {
  if (gSampler != nullptr) stopSampler();
}
// NOLINTEND(readability-identifier-naming)
