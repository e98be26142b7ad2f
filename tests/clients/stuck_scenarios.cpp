// Each of these announces itself and then never ends. Kernels with a grid of 666 are meant to be run with
// SIMKFD_ENDLESS_GRID=666.
#include <unistd.h>

#include <latch>
#include <mutex>

#include "scenario.h"

namespace client {
namespace {

using std::string;

constexpr uint32_t kEndlessGrid = 666;

// Ten kernels that end, so that there is something before the hang to lose.
hsa_queue_t* warmUp(const Code& code) {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t done = createSignal(10);
  for (int i = 0; i < 10; ++i) submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done));
  await(done);
  announce();
  return queue;
}

void nobodyWrites(const Code& code, const string& /*argument*/) {
  warmUp(code);
  await(createSignal(1));
}

// Each of two queues waits for the other.
void barrierCycle(const Code& code, const string& /*argument*/) {
  const hsa_signal_t first = createSignal(1);
  const hsa_signal_t second = createSignal(1);
  submit(warmUp(code), HSA_PACKET_TYPE_BARRIER_AND, barrierOn(second, first));
  submit(createQueue(), HSA_PACKET_TYPE_BARRIER_AND, barrierOn(first, second));
  await(first);
}

// A producer reserves a slot and never fills it. Others submit behind it.
void unfilledSlot(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = warmUp(code);
  std::thread([=] { hsa_queue_add_write_index_relaxed(queue, 1); }).join();
  const hsa_signal_t done = createSignal(3);
  for (int i = 0; i < 3; ++i) submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done));
  await(done);
}

// The signal counts one packet that completes, and one that the device is never told of.
void forgottenDoorbell(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = warmUp(code);
  const hsa_signal_t done = createSignal(2);
  submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done));
  // A device that has yet to answer the first doorbell would take both packets.
  await(done, 1);
  publish(queue, hsa_queue_add_write_index_relaxed(queue, 1), headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH),
          dispatchOf(code, done));
  await(done);
}

hsa_signal_t behindEndlessKernel(const Code& code) {
  hsa_queue_t* queue = warmUp(code);
  const hsa_signal_t done = createSignal(1);
  for (const uint32_t grid : {1U, kEndlessGrid, 1U})
    submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, {}, grid));
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, done));
  return done;
}

void endlessKernel(const Code& code, const string& /*argument*/) { await(behindEndlessKernel(code)); }

void pollsForEver(const Code& code, const string& /*argument*/) {
  const hsa_signal_t done = behindEndlessKernel(code);
  while (hsa_signal_load_scacquire(done) != 0) usleep(100);
}

void timedWaitsForEver(const Code& code, const string& /*argument*/) {
  const hsa_signal_t done = behindEndlessKernel(code);
  while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_LT, 1, 50'000'000, HSA_WAIT_STATE_BLOCKED) !=
         0) {
  }
}

void fullRing(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = warmUp(code);
  for (uint32_t grid = kEndlessGrid;; grid = 1)
    submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, {}, grid));
}

void blockedCopy(const Code& code, const string& /*argument*/) {
  const hsa_signal_t gate = behindEndlessKernel(code);
  const hsa_signal_t done = createSignal(1);
  OK(hsa_amd_memory_async_copy(allocate(gpuMemory(), 64), gpu, allocate(hostMemory(), 64), cpu, 64, 1, &gate,
                               done));
  await(done);
}

// The signal starts at the value that the barrier wants, and a plain store changes it.
void shutByPlainStore(const Code& code, const string& /*argument*/) {
  hsa_signal_t gate;
  volatile hsa_signal_value_t* value = nullptr;
  OK(hsa_amd_signal_create(0, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &gate));
  OK(hsa_amd_signal_value_pointer(gate, &value));
  *value = 3;
  const hsa_signal_t done = createSignal(1);
  submit(warmUp(code), HSA_PACKET_TYPE_BARRIER_AND, barrierOn(gate, done));
  await(done);
}

// One handler waits for what the next would do, on the thread that they share.
void blockedHandler(const Code& code, const string& /*argument*/) {
  static hsa_signal_t awaited = createSignal(1);
  static hsa_signal_t entered = createSignal(1);
  warmUp(code);
  OK(hsa_amd_async_function(
      [](void*) {
        hsa_signal_store_screlease(entered, 0);
        await(awaited);
      },
      nullptr));
  await(entered);
  OK(hsa_amd_async_function([](void*) { hsa_signal_store_screlease(awaited, 0); }, nullptr));
  await(awaited);
}

// No thread is in the runtime.
void hostDeadlock(const Code& code, const string& /*argument*/) {
  warmUp(code);
  std::mutex first;
  std::mutex second;
  std::latch bothHold(2);
  const auto lockBoth = [&](std::mutex* outer, std::mutex* inner) {
    const std::lock_guard held(*outer);
    bothHold.arrive_and_wait();
    const std::lock_guard wanted(*inner);
  };
  const std::jthread other(lockBoth, &second, &first);
  lockBoth(&first, &second);
}

// This one only looks stuck: for a while it joins a thread that computes, and then it sleeps.
void longHostPhase(const Code& code, const string& argument) {
  constexpr std::chrono::milliseconds kPhase(1500);
  warmUp(code);
  std::thread([end = std::chrono::steady_clock::now() + kPhase] {
    while (std::chrono::steady_clock::now() < end) {
    }
  }).join();
  if (argument != "computing") std::this_thread::sleep_for(kPhase);
}

}  // namespace

Scenarios stuckScenarios() {
  return {{"nobody_writes", nobodyWrites},
          {"barrier_cycle", barrierCycle},
          {"unfilled_slot", unfilledSlot},
          {"forgotten_doorbell", forgottenDoorbell},
          {"endless_kernel", endlessKernel},
          {"polls_for_ever", pollsForEver},
          {"timed_waits_for_ever", timedWaitsForEver},
          {"full_ring", fullRing},
          {"shut_by_plain_store", shutByPlainStore},
          {"blocked_copy", blockedCopy},
          {"host_deadlock", hostDeadlock},
          {"long_host_phase", longHostPhase},
          {"blocked_handler", blockedHandler}};
}

}  // namespace client
