// An HSA tool that stops and resumes profiling while work is in flight: from a thread of its own, which the
// scheduler runs wherever it likes, and between a packet's slot being reserved and its doorbell.
#include <dlfcn.h>
#include <hsa/hsa_api_trace.h>

#include <atomic>
#include <thread>

namespace {

decltype(hsa_queue_add_write_index_relaxed)* nextReserve;
std::atomic<unsigned> reservations;
std::atomic<unsigned> switches;

void flip() {
  const char* name = switches++ % 2 == 0 ? "hsareplay_stop_profiling" : "hsareplay_resume_profiling";
  reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, name))();
}

uint64_t reserve(const hsa_queue_t* queue, uint64_t count) {
  const unsigned nth = reservations++;
  if (nth == 0) {
    std::thread([] {
      for (int i = 0; i < 6; ++i) {
        flip();
        std::this_thread::yield();
      }
    }).detach();
  }
  if (nth % 3 == 2) flip();
  return nextReserve(queue, count);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): ROCr looks this name up.
extern "C" [[gnu::visibility("default")]] bool OnLoad(HsaApiTable* table, uint64_t /*version*/,
                                                      uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  nextReserve = table->core_->hsa_queue_add_write_index_relaxed_fn;
  table->core_->hsa_queue_add_write_index_relaxed_fn = reserve;
  return true;
}
