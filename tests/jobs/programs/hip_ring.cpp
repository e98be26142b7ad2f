// A correct MPI job whose ranks share GPU memory and events. Each rank takes a GPU, and passes a message to
// the next rank through that rank's memory. With one GPU for each, it also copies between GPUs.
#include <hip/hip_runtime_api.h>
#include <mpi.h>

#include <cstdint>
#include <vector>

#include "tests/clients/expect.h"

#define OK(call) EXPECT((call) == hipSuccess)

namespace {

// HIP 6 copies up to 1 MiB between GPUs with a kernel, which would do nothing here.
constexpr size_t kWords = 1 << 19;
constexpr size_t kBytes = kWords * sizeof(uint32_t);

// Gives every rank what another has made.
template <class Handle>
Handle fromRank(int other, int size, const Handle& own) {
  std::vector<Handle> all(static_cast<size_t>(size));
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, MPI_COMM_WORLD);
  return all[static_cast<size_t>(other)];
}

// HIP 6 changed the value of hipIpcMemLazyEnablePeerAccess, and this is built with HIP 5's headers.
unsigned lazyPeerAccess() {
  int version = 0;
  OK(hipRuntimeGetVersion(&version));
  return version >= 60'000'000 ? 1 : 0;
}

std::vector<uint32_t> messageOf(int rank) {
  std::vector<uint32_t> message(kWords, static_cast<uint32_t>(100 + rank));
  return message;
}

void expectMessage(const void* memory, int sender) {
  std::vector<uint32_t> found(kWords);
  OK(hipMemcpy(found.data(), memory, kBytes, hipMemcpyDeviceToHost));
  EXPECT(found == messageOf(sender));
}

void copyToPeer(const uint32_t* inbox, int sender, int device, int peer) {
  void* copy = nullptr;
  OK(hipDeviceEnablePeerAccess(peer, 0));
  OK(hipSetDevice(peer));
  OK(hipMalloc(&copy, kBytes));
  OK(hipMemcpyPeer(copy, peer, inbox, device, kBytes));
  OK(hipDeviceSynchronize());
  expectMessage(copy, sender);
  OK(hipFree(copy));
  OK(hipSetDevice(device));
}

}  // namespace

int main() {
  int rank = 0;
  int size = 0;
  int devices = 0;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int next = (rank + 1) % size;
  const int previous = (rank + size - 1) % size;
  OK(hipGetDeviceCount(&devices));
  OK(hipSetDevice(rank % devices));
  hipStream_t stream = nullptr;
  OK(hipStreamCreate(&stream));

  // The word after the message says that it has come.
  uint32_t* inbox = nullptr;
  uint32_t* outbox = nullptr;
  hipIpcMemHandle_t memory{};
  OK(hipMalloc(reinterpret_cast<void**>(&inbox), kBytes + sizeof(uint32_t)));
  OK(hipStreamWriteValue32(stream, inbox + kWords, 0, 0));
  OK(hipStreamSynchronize(stream));
  OK(hipIpcGetMemHandle(&memory, inbox));
  OK(hipIpcOpenMemHandle(reinterpret_cast<void**>(&outbox), fromRank(next, size, memory), lazyPeerAccess()));

  const std::vector<uint32_t> message = messageOf(rank);
  OK(hipMemcpyAsync(outbox, message.data(), kBytes, hipMemcpyHostToDevice, stream));
  OK(hipStreamWriteValue32(stream, outbox + kWords, 1, 0));
  OK(hipStreamWaitValue32(stream, inbox + kWords, 1, hipStreamWaitValueEq, ~0U));
  OK(hipStreamSynchronize(stream));
  expectMessage(inbox, previous);

  hipEvent_t sent = nullptr;
  hipEvent_t received = nullptr;
  hipIpcEventHandle_t event{};
  OK(hipEventCreateWithFlags(&sent, hipEventInterprocess | hipEventDisableTiming));
  OK(hipIpcGetEventHandle(&event, sent));
  OK(hipEventRecord(sent, stream));
  OK(hipIpcOpenEventHandle(&received, fromRank(previous, size, event)));
  OK(hipStreamWaitEvent(stream, received, 0));
  OK(hipStreamSynchronize(stream));

  if (devices >= size) copyToPeer(inbox, previous, rank, next);
  OK(hipIpcCloseMemHandle(outbox));
  MPI_Barrier(MPI_COMM_WORLD);
  OK(hipFree(inbox));
  MPI_Finalize();
  printf("rank %d ok\n", rank);
}
