// Five all-reduces with RCCL. Kernels compute nothing without a GPU, so the sums are not checked.
// Usage: allreduce            one process drives every GPU
//        allreduce PROCESSES  each of that many processes drives one GPU
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "tests/clients/expect.h"
#include "tests/jobs/programs/rccl.h"

// Success is 0 for HIP, for RCCL and for the system.
#define OK(call) EXPECT((call) == 0)

namespace {

constexpr size_t kFloats = 1 << 18;
constexpr int kRounds = 5;

// The communicators are of consecutive GPUs.
void reduce(const std::vector<ncclComm*>& communicators, int firstGpu) {
  std::vector<hipStream_t> streams(communicators.size());
  std::vector<void*> buffers(communicators.size());
  for (size_t i = 0; i < communicators.size(); ++i) {
    OK(hipSetDevice(firstGpu + static_cast<int>(i)));
    OK(hipStreamCreate(&streams[i]));
    OK(hipMalloc(&buffers[i], kFloats * sizeof(float)));
  }
  for (int round = 0; round < kRounds; ++round) {
    OK(ncclGroupStart());
    for (size_t i = 0; i < communicators.size(); ++i)
      OK(ncclAllReduce(buffers[i], buffers[i], kFloats, ncclFloat, ncclSum, communicators[i], streams[i]));
    OK(ncclGroupEnd());
  }
  for (hipStream_t stream : streams) OK(hipStreamSynchronize(stream));
  for (ncclComm* communicator : communicators) OK(ncclCommDestroy(communicator));
  for (hipStream_t stream : streams) OK(hipStreamDestroy(stream));
  for (auto* buffer : buffers) OK(hipFree(buffer));
}

void inOneProcess() {
  int gpus = 0;
  OK(hipGetDeviceCount(&gpus));
  std::vector<ncclComm*> communicators(gpus);
  OK(ncclCommInitAll(communicators.data(), gpus, nullptr));
  reduce(communicators, 0);
  printf("reduced on %d GPUs in one process\n", gpus);
}

void asRank(int rank, int size, const ncclUniqueId& id) {
  ncclComm* communicator = nullptr;
  OK(hipSetDevice(rank));
  OK(ncclCommInitRank(&communicator, size, id, rank));
  reduce({communicator}, rank);
}

// The ranks are forked before anything starts HIP. Each reads one copy of the id from the pipe.
void inProcesses(int size) {
  std::array<int, 2> ends{};
  OK(pipe(ends.data()));
  ncclUniqueId id{};
  for (int rank = 1; rank < size; ++rank) {
    const pid_t child = fork();
    EXPECT(child >= 0);
    if (child != 0) continue;
    close(ends[1]);
    EXPECT(read(ends[0], &id, sizeof id) == sizeof id);
    asRank(rank, size, id);
    exit(0);
  }
  OK(ncclGetUniqueId(&id));
  for (int rank = 1; rank < size; ++rank) EXPECT(write(ends[1], &id, sizeof id) == sizeof id);
  asRank(0, size, id);
  for (int status = 0; wait(&status) > 0;) OK(status);
  printf("reduced in %d processes\n", size);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) {
    inProcesses(static_cast<int>(strtol(argv[1], nullptr, 10)));
  } else {
    inOneProcess();
  }
}
