// A launcher that forks its ranks. Each launches a kernel three times, and one of them does something odd.
// Usage: forked_ranks CODE_OBJECT RANKS fine|skip|stick|crash|fail|die|misuse|reorder|ordered ODD_RANK
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <string>
#include <thread>

#include "tests/clients/hsa_client.h"

namespace {

using namespace client;

// For each of two collectives, the ranks that have joined it.
using Joined = std::array<std::atomic<int>, 2>;

// A packet behind a gate, which a proxy thread opens when all ranks have joined.
void runCollective(hsa_queue_t* queue, std::atomic<int>& joined, int ranks) {
  const hsa_signal_t gate = createSignal(1);
  const hsa_signal_t done = createSignal(1);
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn(gate, done));
  std::thread proxy([&] {
    for (++joined; joined < ranks;) usleep(1000);
    hsa_signal_store_screlease(gate, 0);
  });
  await(done);
  proxy.join();
}

void runCollectives(Joined& joined, int ranks, bool isReversed) {
  const std::array queues{createQueue(), createQueue()};
  for (const bool second : {isReversed, !isReversed})
    runCollective(queues.at(second), joined.at(second), ranks);
}

void launchKernels(const char* codeObject, int launches) {
  const Code code = loadCode(codeObject);
  hsa_queue_t* queue = createQueue();
  for (int launch = 0; launch < launches; ++launch) {
    const hsa_signal_t done = createSignal(1);
    submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done));
    await(done);
  }
}

void beOdd(const std::string& oddity) {
  if (oddity == "stick") await(createSignal(1));
  if (oddity == "crash") std::abort();
  if (oddity == "fail") _exit(3);
  if (oddity == "die") kill(getpid(), SIGKILL);
  if (oddity != "misuse") return;
  const hsa_signal_t signal = createSignal(1);
  hsa_signal_destroy(signal);
  hsa_signal_store_screlease(signal, 0);
}

}  // namespace

int main(int argc, char** argv) {
  EXPECT(argc == 5);
  const int ranks = std::stoi(argv[2]);
  const std::string oddity = argv[3];
  auto& joined = *static_cast<Joined*>(
      mmap(nullptr, sizeof(Joined), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  for (int rank = 0; rank < ranks; ++rank) {
    if (fork() != 0) continue;
    setenv("RANK", std::to_string(rank).c_str(), 1);
    setenv("WORLD_SIZE", argv[2], 1);
    const bool isOdd = rank == std::stoi(argv[4]);
    start();
    if (oddity == "reorder" || oddity == "ordered")
      runCollectives(joined, ranks, isOdd && oddity == "reorder");
    launchKernels(argv[1], isOdd && oddity == "skip" ? 2 : 3);
    if (isOdd) beOdd(oddity);
    return 0;
  }
  bool hasFailed = false;
  for (int status = 0; wait(&status) > 0;) hasFailed = hasFailed || status != 0;
  return hasFailed ? 1 : 0;
}
