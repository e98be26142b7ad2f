// Usage: device_client KERNEL.hsaco SCENARIO
// Programs that hang on the device's side, or seem to. Kernels with a grid of 666 are meant to be run with
// SIMKFD_ENDLESS_GRID=666.
//
// A recording takes a second to prove a hang, so most scenarios set up several, each with a queue of its own,
// and then wait for each on a thread of its own.
#include <hip/hip_runtime_api.h>
#include <hsa/amd_hsa_signal.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/clients/hsa_client.h"

#define HIP_OK(call) EXPECT((call) == hipSuccess)

namespace client {
namespace {

constexpr uint32_t kEndless = 666;

const char* gCodePath;
std::vector<std::function<void()>> gWaits;

void waitForAll() {
  std::vector<std::jthread> threads;
  for (size_t i = 1; i < gWaits.size(); ++i) threads.emplace_back(gWaits[i]);
  gWaits.front()();
}

// ---- HSA alone

void awaitLater(hsa_signal_t signal) {
  gWaits.emplace_back([signal] { await(signal); });
}

Code startWithCode() {
  start();
  return loadCode(gCodePath);
}

void launch(hsa_queue_t* queue, const Code& code, uint32_t grid, hsa_signal_t done = {},
            bool barrier = true) {
  submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done, grid), barrier);
}

void submitBarrier(hsa_queue_t* queue, hsa_signal_t dependency, hsa_signal_t done, bool barrier = true) {
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn(dependency, done), barrier);
}

void synchronizeLater(hsa_queue_t* queue) {
  const hsa_signal_t done = createSignal(1);
  submitBarrier(queue, {}, done);
  awaitLater(done);
}

void endlessKernels() {
  const Code code = startWithCode();
  // Queue 0: many launches of one kernel, round the ring more than once.
  hsa_queue_t* queue = createQueue();
  for (int i = 0; i < 160; ++i) launch(queue, code, i == 150 ? kEndless : 1);
  synchronizeLater(queue);
  // Queue 1: no barrier bits, so the later kernels finish.
  queue = createQueue();
  for (int i = 0; i < 7; ++i) launch(queue, code, i == 3 ? kEndless : 1, {}, false);
  synchronizeLater(queue);
  // Queue 2: the last kernel.
  queue = createQueue();
  for (int i = 0; i < 5; ++i) launch(queue, code, i == 4 ? kEndless : 1);
  synchronizeLater(queue);
  // Queue 3: two kernels that overlap and share a signal, of which the later one finishes.
  queue = createQueue();
  const hsa_signal_t both = createSignal(2);
  launch(queue, code, kEndless, both, false);
  launch(queue, code, 1, both, false);
  awaitLater(both);
  // Queue 4: after a barrier whose dependency is then given a new value.
  queue = createQueue();
  const hsa_signal_t gate = createSignal(0);
  submitBarrier(queue, gate, {});
  const hsa_signal_t passed = createSignal(1);
  launch(queue, code, kEndless);
  submitBarrier(queue, {}, passed);
  for (const auto* slot = static_cast<const uint16_t*>(queue->base_address);
       hsa_queue_load_read_index_scacquire(queue) == 0 &&
       __atomic_load_n(slot, __ATOMIC_ACQUIRE) != HSA_PACKET_TYPE_INVALID;)
    sched_yield();
  hsa_signal_store_screlease(gate, 1);
  awaitLater(passed);
}

// The doorbell is rung without a call.
void directDoorbell() {
  const Code code = startWithCode();
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t done = createSignal(1);
  publish(queue, hsa_queue_add_write_index_relaxed(queue, 1), headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH),
          dispatchOf(code, done, kEndless));
  *reinterpret_cast<amd_signal_t*>(queue->doorbell_signal.handle)->hardware_doorbell_ptr = 0;
  awaitLater(done);
}

// The program fills the ring behind the endless kernel.
void fullRing() {
  const Code code = startWithCode();
  hsa_queue_t* queue = createQueue();
  for (int i = 0;; ++i) launch(queue, code, i == 5 ? kEndless : 1);
}

// No kernel is endless here.
void blockedWork() {
  const Code code = startWithCode();
  // Queues 0 and 1 share signal 1, and the first is shut by signal 0.
  const hsa_signal_t never = createSignal(1);
  const hsa_signal_t both = createSignal(2);
  hsa_queue_t* blocked = createQueue();
  submitBarrier(blocked, never, {});
  launch(blocked, code, 1, both);
  launch(createQueue(), code, 1, both);
  awaitLater(both);
  // Queue 2: a barrier that would complete the signal that it waits for, signal 2.
  const hsa_signal_t own = createSignal(1);
  submitBarrier(createQueue(), own, own);
  awaitLater(own);
  // Queue 3: a barrier that names signal 3 twice.
  const hsa_signal_t twice = createSignal(1);
  hsa_barrier_and_packet_t barrier = barrierOn(twice, createSignal(1));
  barrier.dep_signal[1] = twice;
  submit(createQueue(), HSA_PACKET_TYPE_BARRIER_AND, barrier);
  awaitLater(barrier.completion_signal);
  // Copy 1 is behind copy 0, which waits for signal 5.
  const hsa_signal_t gate = createSignal(1);
  char* host = allocate(hostMemory(), 64);
  char* device = allocate(gpuMemory(), 64);
  OK(hsa_amd_memory_async_copy(device, gpu, host, cpu, 64, 1, &gate, createSignal(1)));
  const hsa_signal_t copied = createSignal(1);
  OK(hsa_amd_memory_async_copy(device, gpu, host, cpu, 64, 0, nullptr, copied));
  awaitLater(copied);
}

std::mutex gState;

// HIP's way of running a callback: a packet takes a signal from 2 to 1, and the handler then stores 0.
void callbackCountsDown() {
  start();
  hsa_queue_t* queue = createQueue();
  static const hsa_signal_t step = createSignal(2);
  const hsa_signal_t done = createSignal(1);
  gState.lock();
  OK(hsa_amd_signal_async_handler(
      step, HSA_SIGNAL_CONDITION_LT, 2,
      [](hsa_signal_value_t, void*) {
        const std::lock_guard lock(gState);
        hsa_signal_store_screlease(step, 0);
        return false;
      },
      nullptr));
  submitBarrier(queue, {}, step);
  submitBarrier(queue, step, done);
  awaitLater(done);
}

// The gate lets the host get ahead of the kernels.
void sixKernels() {
  const Code code = startWithCode();
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t gate = createSignal(1);
  submitBarrier(queue, gate, {});
  for (int i = 0; i < 6; ++i) launch(queue, code, 1);
  synchronizeLater(queue);
  hsa_signal_store_screlease(gate, 0);
}

// Prints the queue's state once its second kernel is running, as the third packet's completion shows.
void showRing() {
  const Code code = startWithCode();
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t first = createSignal(1);
  launch(queue, code, 1, first);
  await(first);
  launch(queue, code, kEndless);
  const hsa_signal_t passed = createSignal(1);
  submitBarrier(queue, {}, passed, false);
  await(passed);
  while (hsa_queue_load_read_index_scacquire(queue) == 0) sched_yield();
  const bool isValid =
      static_cast<hsa_kernel_dispatch_packet_t*>(queue->base_address)[1].header != HSA_PACKET_TYPE_INVALID;
  printf("%s, %s\n", hsa_queue_load_read_index_scacquire(queue) == 1 ? "at the read index" : "passed",
         isValid ? "valid" : "invalid");
  static_cast<void>(fflush(stdout));
  _exit(0);
}

// ---- HIP

hipStream_t createStream() {
  hipStream_t stream = nullptr;
  HIP_OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

void synchronizeLater(hipStream_t stream) {
  gWaits.emplace_back([stream] { HIP_OK(hipStreamSynchronize(stream)); });
}

void launch(hipStream_t stream, const char* kernel, uint32_t grid = 1, void* pointer = nullptr) {
  static hipModule_t module = nullptr;
  if (module == nullptr) HIP_OK(hipModuleLoad(&module, gCodePath));
  hipFunction_t function = nullptr;
  HIP_OK(hipModuleGetFunction(&function, module, kernel));
  int shift = 0;
  void* arguments[] = {static_cast<void*>(&pointer), &shift};
  HIP_OK(hipModuleLaunchKernel(function, grid, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
}

uint64_t* createFlag() {
  void* flag = nullptr;
  HIP_OK(hipExtMallocWithFlags(&flag, sizeof(uint64_t), hipMallocSignalMemory));
  *static_cast<uint64_t*>(flag) = 0;
  return static_cast<uint64_t*>(flag);
}

void hipEndlessKernels() {
  hipStream_t mixed = createStream();
  hipStream_t same = createStream();
  for (int i = 0; i < 7; ++i) launch(mixed, i == 3 ? "reverse" : "store_one", i == 3 ? kEndless : 1);
  for (int i = 0; i < 50; ++i) launch(same, "store_one", i == 37 ? kEndless : 1);
  synchronizeLater(mixed);
  synchronizeLater(same);
}

void hipCallbackNeedsMutex() {
  hipStream_t stream = createStream();
  gState.lock();
  launch(stream, "store_one");
  HIP_OK(hipStreamAddCallback(
      stream, [](hipStream_t, hipError_t, void*) { const std::lock_guard lock(gState); }, nullptr, 0));
  synchronizeLater(stream);
}

// With GPU_MAX_HW_QUEUES=1, whatever `write` puts into the second stream is behind the wait.
void waitForSeven(const std::function<void(hipStream_t, uint64_t*)>& write) {
  hipStream_t waiter = createStream();
  hipStream_t writer = createStream();
  uint64_t* flag = createFlag();
  launch(waiter, "store_one");
  HIP_OK(hipStreamWaitValue64(waiter, flag, 7, hipStreamWaitValueEq, ~uint64_t{0}));
  write(writer, flag);
  synchronizeLater(waiter);
}

void hipWritesValue() {
  waitForSeven([](hipStream_t writer, uint64_t* flag) { HIP_OK(hipStreamWriteValue64(writer, flag, 7, 0)); });
}

void hipWritesOtherValues() {
  waitForSeven([](hipStream_t writer, uint64_t* flag) {
    HIP_OK(hipStreamWriteValue64(writer, createFlag(), 7, 0));
    HIP_OK(hipStreamWriteValue64(writer, flag, 6, 0));
  });
}

void hipKernelWritesValue() {
  waitForSeven([](hipStream_t writer, uint64_t* flag) { launch(writer, "reverse", 1, flag); });
}

void hipWritesNothing() {
  waitForSeven([](hipStream_t, uint64_t*) {});
}

}  // namespace
}  // namespace client

int main(int argc, char** argv) {
  using namespace client;
  const std::map<std::string, void (*)()> scenarios{{"endless_kernels", endlessKernels},
                                                    {"direct_doorbell", directDoorbell},
                                                    {"full_ring", fullRing},
                                                    {"blocked_work", blockedWork},
                                                    {"callback_counts_down", callbackCountsDown},
                                                    {"six_kernels", sixKernels},
                                                    {"show_ring", showRing},
                                                    {"hip_endless_kernels", hipEndlessKernels},
                                                    {"hip_callback_needs_mutex", hipCallbackNeedsMutex},
                                                    {"hip_writes_value", hipWritesValue},
                                                    {"hip_writes_other_values", hipWritesOtherValues},
                                                    {"hip_kernel_writes_value", hipKernelWritesValue},
                                                    {"hip_writes_nothing", hipWritesNothing}};
  EXPECT(argc == 3 && scenarios.contains(argv[2]));
  gCodePath = argv[1];
  scenarios.at(argv[2])();
  waitForAll();
}
