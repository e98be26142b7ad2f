// Programs whose traces are easy to misjudge in a replay: correct ones, and ones that hang.
// Usage: replay_verdict_client CODE_OBJECT SCENARIO
#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "tests/clients/hsa_client.h"

namespace client {
namespace {

// The tests set SIMKFD_ENDLESS_GRID to this.
constexpr uint32_t kEndlessGrid = 777;
constexpr size_t kCopyBytes = 256;

const char* codePath;
hsa_signal_t done;
hsa_signal_t rounds;
sem_t called;

void barrier(hsa_queue_t* queue, hsa_signal_t dependency, hsa_signal_t completion) {
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn(dependency, completion));
}

void kernel(hsa_queue_t* queue, hsa_signal_t completion, uint32_t grid = 1) {
  static const Code kCode = loadCode(codePath);
  submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(kCode, completion, grid));
}

void copy(hsa_signal_t dependency, hsa_signal_t completion) {
  static char* const kFrom = allocate(hostMemory(), kCopyBytes);
  static char* const kTo = allocate(gpuMemory(), kCopyBytes);
  const bool waits = dependency.handle != 0;
  OK(hsa_amd_memory_async_copy(kTo, gpu, kFrom, cpu, kCopyBytes, waits ? 1 : 0, waits ? &dependency : nullptr,
                               completion));
}

void onZero(hsa_signal_t signal, hsa_amd_signal_handler handler, void* data = nullptr) {
  OK(hsa_amd_signal_async_handler(signal, HSA_SIGNAL_CONDITION_LT, 1, handler, data));
}

void awaitCall() {
  while (sem_wait(&called) != 0) {
  }
}

void awaitHandlerOf(hsa_signal_t signal) {
  onZero(signal, [](hsa_signal_value_t /*value*/, void* /*data*/) { return sem_post(&called), false; });
  awaitCall();
}

struct Exposed {
  explicit Exposed(hsa_signal_value_t initial) {
    OK(hsa_amd_signal_create(initial, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal));
    OK(hsa_amd_signal_value_pointer(signal, &value));
  }
  void watch(hsa_signal_value_t awaited = 0) const {
    while (*value != awaited) usleep(100);
  }

  hsa_signal_t signal{};
  volatile hsa_signal_value_t* value = nullptr;
};

// ---- Correct programs

void handlerResetsItsSignal() {
  hsa_queue_t* queue = createQueue();
  done = createSignal(1);
  rounds = createSignal(0);
  onZero(done, [](hsa_signal_value_t /*value*/, void* /*data*/) {
    static int calls = 0;
    hsa_signal_store_relaxed(done, 1);
    hsa_signal_add_screlease(rounds, 1);
    return ++calls < 2;
  });
  for (int round = 1; round <= 2; ++round) {
    barrier(queue, {}, done);
    await(rounds, round);
  }
  OK(hsa_signal_destroy(done));
}

// The handler gives its signal to work that cannot complete before the handler goes on.
void handlerSubmitsBehindGate() {
  hsa_queue_t* queue = createQueue();
  done = createSignal(1);
  const auto handler = [](hsa_signal_value_t /*value*/, void* data) {
    static int calls = 0;
    if (++calls == 2) return sem_post(&called), false;
    const hsa_signal_t gate = createSignal(1);
    hsa_signal_store_relaxed(done, 1);
    barrier(static_cast<hsa_queue_t*>(data), gate, done);
    hsa_signal_store_screlease(gate, 0);
    return true;
  };
  onZero(done, handler, queue);
  barrier(queue, {}, done);
  awaitCall();
  OK(hsa_signal_destroy(done));
}

// ROCr keeps a signal for as long as it has a handler.
void signalDestroyedBeforeHandlerReturns() {
  static sem_t destroyed;
  sem_init(&destroyed, 0, 0);
  const hsa_signal_t zero = createSignal(0);
  done = createSignal(1);
  onZero(done, [](hsa_signal_value_t /*value*/, void* /*data*/) {
    hsa_signal_store_relaxed(done, 1);
    sem_post(&called);
    while (sem_wait(&destroyed) != 0) {
    }
    return true;
  });
  barrier(createQueue(), {}, done);
  awaitCall();
  OK(hsa_signal_destroy(done));
  sem_post(&destroyed);
  // This handler runs only after the first has returned.
  awaitHandlerOf(zero);
}

// Only the read index shows that the barrier has let go of its dependency.
void signalAndQueueDestroyed() {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t open = createSignal(0);
  barrier(queue, open, {});
  while (hsa_queue_load_read_index_scacquire(queue) < 1) usleep(100);
  OK(hsa_queue_destroy(queue));
  std::thread([&] { OK(hsa_signal_destroy(open)); }).join();
}

// A second thread's calls follow a write and a copy, and act on their effects.
void effectsSeenByOtherThread() {
  done = createSignal(1);
  const hsa_signal_t copied = createSignal(1);
  hsa_signal_subtract_screlease(done, 1);
  std::thread([&] {
    await(done);
    OK(hsa_signal_destroy(done));
  }).join();
  copy({}, copied);
  std::thread([&] {
    await(copied);
    OK(hsa_signal_destroy(copied));
  }).join();
  OK(hsa_shut_down());
}

// The second copy's thread goes on only after the first copy is complete.
void twoCopies() {
  const hsa_signal_t first = createSignal(1);
  const hsa_signal_t second = createSignal(1);
  const hsa_signal_t gate = createSignal(1);
  copy({}, first);
  std::thread([&] { copy(gate, second); }).join();
  await(first);
  hsa_signal_store_screlease(gate, 0);
  await(second);
}

void completionSeenInMemory() {
  const Exposed finished(1);
  barrier(createQueue(), {}, finished.signal);
  finished.watch();
  OK(hsa_signal_destroy(finished.signal));
}

// What the program sees of one signal tells it that earlier work is done with others.
void earlierWorkSeenInMemory() {
  hsa_queue_t* queue = createQueue();
  const Exposed finished(1);
  const hsa_signal_t gate = createSignal(1);
  const hsa_signal_t first = createSignal(1);
  const hsa_signal_t copied = createSignal(1);
  copy(gate, copied);
  barrier(queue, copied, first);
  kernel(queue, finished.signal);
  OK(hsa_signal_destroy(createSignal(0)));
  hsa_signal_store_screlease(gate, 0);
  finished.watch();
  for (const hsa_signal_t signal : {gate, first, copied, finished.signal}) OK(hsa_signal_destroy(signal));
}

// Each way of resetting the signal meets each way of waiting for it.
void signalReusedInMemory() {
  hsa_queue_t* queue = createQueue();
  const Exposed finished(0);
  for (int round = 0; round < 8; ++round) {
    if (round % 2 == 0) {
      *finished.value = 1;
    } else {
      hsa_signal_store_screlease(finished.signal, 1);
    }
    round % 3 == 2 ? copy({}, finished.signal) : kernel(queue, finished.signal);
    round / 2 % 2 == 0 ? finished.watch() : await(finished.signal);
  }
  OK(hsa_signal_destroy(finished.signal));
}

// Debian has no aqlprofile, and the mock has.
void probesExtension() {
  std::array<void*, 10> table{};
  printf("%d\n", hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_AQLPROFILE, 1, sizeof table, &table));
  OK(hsa_shut_down());
}

// ---- Programs that hang

[[noreturn]] void fill(hsa_queue_t* queue) {
  for (;;) barrier(queue, {}, {});
}

void fullRingBehindBarrier() {
  hsa_queue_t* queue = createQueue();
  barrier(queue, createSignal(1), {});
  fill(queue);
}

void fullRingBehindKernel() {
  hsa_queue_t* queue = createQueue();
  for (uint32_t grid = kEndlessGrid - 2;; ++grid) kernel(queue, {}, grid);
}

void handlerBehindBarrier() {
  done = createSignal(1);
  barrier(createQueue(), createSignal(1), done);
  awaitHandlerOf(done);
}

void handlerBehindKernel() {
  done = createSignal(1);
  kernel(createQueue(), done, kEndlessGrid);
  awaitHandlerOf(done);
}

void handlerNeverReturns() {
  static std::mutex mutex;
  const std::lock_guard held(mutex);
  onZero(createSignal(0), [](hsa_signal_value_t /*value*/, void* /*data*/) {
    const std::lock_guard wanted(mutex);
    return sem_post(&called), false;
  });
  awaitCall();
}

// Nothing in the trace says what the host waits for.
void hostBehindKernel() {
  kernel(createQueue(), createSignal(1), kEndlessGrid);
  awaitCall();
}

void resetForgotten() {
  hsa_queue_t* queue = createQueue();
  const Exposed finished(1);
  kernel(queue, finished.signal);
  finished.watch();
  kernel(queue, finished.signal);
  finished.watch(-1);
  await(finished.signal);
}

void blockedCopy() {
  done = createSignal(1);
  copy(createSignal(1), done);
  await(done);
}

// The first copy needs the second, which is behind it in the engine.
void copiesInWrongOrder() {
  done = createSignal(1);
  const hsa_signal_t second = createSignal(1);
  copy(second, done);
  std::thread([&] { copy({}, second); }).join();
  await(done);
}

void twoCopiesThenHang() {
  twoCopies();
  await(createSignal(1));
}

void hostDeadlock() {
  done = createSignal(1);
  kernel(createQueue(), done);
  await(done);
  static std::mutex mutex;
  const std::lock_guard held(mutex);
  std::thread([] { const std::lock_guard wanted(mutex); }).join();
}

}  // namespace
}  // namespace client

int main(int count, char** arguments) {
  using namespace client;
  EXPECT(count == 3);
  const std::map<std::string, void (*)()> scenarios{
      {"handler_resets_its_signal", handlerResetsItsSignal},
      {"handler_submits_behind_gate", handlerSubmitsBehindGate},
      {"signal_destroyed_before_handler_returns", signalDestroyedBeforeHandlerReturns},
      {"signal_and_queue_destroyed", signalAndQueueDestroyed},
      {"effects_seen_by_other_thread", effectsSeenByOtherThread},
      {"two_copies", twoCopies},
      {"completion_seen_in_memory", completionSeenInMemory},
      {"earlier_work_seen_in_memory", earlierWorkSeenInMemory},
      {"signal_reused_in_memory", signalReusedInMemory},
      {"probes_extension", probesExtension},
      {"full_ring_behind_barrier", fullRingBehindBarrier},
      {"full_ring_behind_kernel", fullRingBehindKernel},
      {"handler_behind_barrier", handlerBehindBarrier},
      {"handler_behind_kernel", handlerBehindKernel},
      {"handler_never_returns", handlerNeverReturns},
      {"host_behind_kernel", hostBehindKernel},
      {"reset_forgotten", resetForgotten},
      {"blocked_copy", blockedCopy},
      {"copies_in_wrong_order", copiesInWrongOrder},
      {"two_copies_then_hang", twoCopiesThenHang},
      {"host_deadlock", hostDeadlock}};
  codePath = arguments[1];
  sem_init(&called, 0, 0);
  start();
  scenarios.at(arguments[2])();
}
