// HIP client: eight threads with a stream each, events between the streams, a graph and callbacks.
// Usage: hip_threads [LAUNCHES_PER_THREAD | hang]
// With "hang" it synchronises behind a kernel of 666 work-items, for SIMKFD_ENDLESS_GRID=666.
#include <hip/hip_runtime.h>

#include <array>
#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"

#define OK(call) EXPECT((call) == hipSuccess)

__global__ void tick() {}
__global__ void inGraph(int* data) { *data += 1; }
__global__ void spin() {}

namespace {

constexpr int kThreads = 8;
constexpr int kGraphLaunches = 25;
constexpr int kLaunchesPerEvent = 500;

std::array<hipStream_t, kThreads> streams;
std::array<hipEvent_t, kThreads> events;
std::atomic<int> callbacks;

void work(int thread, int launches) {
  hipStream_t stream = streams[thread];
  int* device = nullptr;
  int* pinned = nullptr;
  OK(hipMalloc(&device, 1 << 20));
  OK(hipHostMalloc(&pinned, 1 << 20));
  for (int i = 0; i < launches; ++i) {
    tick<<<1, 1, 0, stream>>>();
    if (i % kLaunchesPerEvent != 0) continue;
    OK(hipMemcpyAsync(device, pinned, 1 << 20, hipMemcpyHostToDevice, stream));
    OK(hipEventRecord(events[thread], stream));
    OK(hipStreamWaitEvent(stream, events[(thread + 1) % kThreads], 0));
  }
  OK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void*) { ++callbacks; }, nullptr, 0));
  OK(hipStreamSynchronize(stream));
}

void runGraph() {
  int* data = nullptr;
  hipGraph_t graph = nullptr;
  hipGraphExec_t instance = nullptr;
  OK(hipMalloc(&data, sizeof *data));
  OK(hipStreamBeginCapture(streams[0], hipStreamCaptureModeGlobal));
  for (int i = 0; i < 4; ++i) inGraph<<<1, 1, 0, streams[0]>>>(data);
  OK(hipStreamEndCapture(streams[0], &graph));
  OK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  for (int i = 0; i < kGraphLaunches; ++i) OK(hipGraphLaunch(instance, streams[0]));
  OK(hipStreamSynchronize(streams[0]));
}

void hang() {
  tick<<<1, 1, 0, streams[0]>>>();
  spin<<<666, 1, 0, streams[0]>>>();
  tick<<<1, 1, 0, streams[0]>>>();
  puts("ready");
  static_cast<void>(fflush(stdout));
  OK(hipStreamSynchronize(streams[0]));
}

}  // namespace

int main(int argc, char** argv) {
  const std::string argument = argc > 1 ? argv[1] : "1000";
  for (hipStream_t& stream : streams) OK(hipStreamCreate(&stream));
  if (argument == "hang") hang();
  for (int i = 0; i < kThreads; ++i) {
    OK(hipEventCreate(&events[i]));
    OK(hipEventRecord(events[i], streams[i]));
  }
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) threads.emplace_back(work, i, std::stoi(argument));
  for (std::thread& thread : threads) thread.join();
  runGraph();
  OK(hipDeviceSynchronize());
  while (callbacks < kThreads) std::this_thread::yield();
  puts("PASS");
}
