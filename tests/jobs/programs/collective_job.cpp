// An MPI job whose steps launch a kernel and run collectives. In the last step but one, rank 2 makes a
// mistake. Usage: collective_job CODE_OBJECT none|skip|reorder|size|endless|die|absent|unjoined [STEPS
// LAUNCHES] The endless kernel is for SIMKFD_ENDLESS_GRID=666.
#include <mpi.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "tests/clients/expect.h"
#include "tests/jobs/programs/rccl.h"

#define OK(call) EXPECT((call) == 0)

namespace {

struct Model {
  int rank = 0;
  int size = 0;
  ncclComm* world = nullptr;
  hipStream_t stream = nullptr;
  hipFunction_t kernel = nullptr;
  void* data = nullptr;

  void launch(unsigned grid) {
    int argument = 0;
    std::array<void*, 2> arguments{static_cast<void*>(&data), &argument};
    OK(hipModuleLaunchKernel(kernel, grid, 1, 1, 1, 1, 1, 0, stream, arguments.data(), nullptr));
  }
  void reduce(size_t count) { OK(ncclAllReduce(data, data, count, ncclFloat, ncclSum, world, stream)); }
  void broadcast() { OK(ncclBroadcast(data, data, 16, ncclInt32, 0, world, stream)); }

  void step(const std::string& mistake, int launches) {
    for (int i = 0; i < launches; ++i) launch(mistake == "endless" ? 666 : 1);
    if (mistake == "die") kill(getpid(), SIGKILL);
    if (mistake == "absent") MPI_Barrier(MPI_COMM_WORLD);
    if (mistake == "reorder") broadcast();
    if (mistake != "skip") reduce(mistake == "size" ? 512 : 1024);
    if (mistake != "reorder") broadcast();
    OK(hipStreamSynchronize(stream));
  }

  // What is normal in a job: parts of the world, and messages round a ring.
  void exchange() {
    ncclComm* half = nullptr;
    OK(ncclCommSplit(world, rank % 2, rank, &half, nullptr));
    OK(ncclAllReduce(data, data, rank % 2 == 0 ? 8 : 24, ncclFloat, ncclSum, half, stream));
    OK(ncclGroupStart());
    OK(ncclSend(data, 4, ncclFloat, (rank + 1) % size, world, stream));
    OK(ncclRecv(data, 4, ncclFloat, (rank + size - 1) % size, world, stream));
    OK(ncclGroupEnd());
    OK(hipStreamSynchronize(stream));
    OK(ncclCommDestroy(half));
  }
};

}  // namespace

int main(int argc, char** argv) {
  EXPECT(argc == 3 || argc == 5);
  const int steps = argc == 5 ? std::stoi(argv[3]) : 3;
  Model model;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &model.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &model.size);
  const std::string mistake = model.rank == 2 ? argv[2] : "none";
  int devices = 0;
  hipModule_t module = nullptr;
  OK(hipGetDeviceCount(&devices));
  OK(hipSetDevice(model.rank % devices));
  OK(hipModuleLoad(&module, argv[1]));
  OK(hipModuleGetFunction(&model.kernel, module, "reverse"));
  OK(hipMalloc(&model.data, 1 << 20));
  OK(hipStreamCreate(&model.stream));

  ncclUniqueId id{};
  if (model.rank == 0) OK(ncclGetUniqueId(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (mistake == "unjoined") MPI_Barrier(MPI_COMM_WORLD);
  OK(ncclCommInitRank(&model.world, model.size, id, model.rank));
  if (argc == 3) model.exchange();
  for (int step = 0; step < steps; ++step)
    model.step(step == steps - 2 ? mistake : "none", argc == 5 ? std::stoi(argv[4]) : 1);
  MPI_Barrier(MPI_COMM_WORLD);
  OK(ncclCommDestroy(model.world));
  MPI_Finalize();
}
