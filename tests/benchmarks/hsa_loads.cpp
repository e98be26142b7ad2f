// Usage: hsa_loads CODE_OBJECT poll SECONDS
//        hsa_loads CODE_OBJECT launch LAUNCHES SIGNALS QUEUES
//        hsa_loads CODE_OBJECT threads COUNT
#include <barrier>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "tests/clients/hsa_client.h"

namespace {

using namespace client;

hsa_signal_t quietSignal() {
  hsa_signal_t signal{};
  OK(hsa_amd_signal_create(0, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal));
  return signal;
}

void poll(std::chrono::seconds length) {
  const hsa_signal_t signal = createSignal(1);
  for (const auto end = std::chrono::steady_clock::now() + length; std::chrono::steady_clock::now() < end;)
    hsa_signal_load_scacquire(signal);
}

void spinOn(hsa_signal_t signal) {
  while (hsa_signal_load_scacquire(signal) != 0) std::this_thread::yield();
}

// Each launch takes the next queue and the next signal.
void launch(const Code& code, size_t launches, size_t signalCount, size_t queueCount) {
  std::vector<hsa_signal_t> signals(signalCount);
  std::vector<hsa_queue_t*> queues(queueCount);
  for (hsa_signal_t& signal : signals) signal = quietSignal();
  for (hsa_queue_t*& queue : queues) queue = createQueue(1024);
  for (size_t i = 0; i < launches; ++i) {
    const hsa_signal_t signal = signals[i % signalCount];
    spinOn(signal);
    hsa_signal_store_relaxed(signal, 1);
    submit(queues[i % queueCount], HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, signal));
  }
  for (const hsa_signal_t signal : signals) spinOn(signal);
}

// Each goes round its ring several times, and none ends before all have.
void callOnThreads(std::ptrdiff_t count) {
  std::barrier allDone(count);
  std::vector<std::jthread> threads;
  while (std::ssize(threads) < count) {
    threads.emplace_back([&] {
      const hsa_signal_t signal = quietSignal();
      for (int i = 0; i < 200'000; ++i) hsa_signal_store_relaxed(signal, i);
      allDone.arrive_and_wait();
    });
  }
}

}  // namespace

int main(int argc, char** argv) {
  EXPECT(argc >= 4);
  start();
  const std::string load = argv[2];
  if (load == "poll") poll(std::chrono::seconds(std::stoi(argv[3])));
  if (load == "threads") callOnThreads(std::stoi(argv[3]));
  if (load == "launch" && argc == 6)
    launch(loadCode(argv[1]), std::stoul(argv[3]), std::stoul(argv[4]), std::stoul(argv[5]));
}
