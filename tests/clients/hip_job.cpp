// What production jobs do, in HIP with the test kernels as a module.
// Usage: hip_job CODE_OBJECT ranks HUNG_RANK | secret TEXT | family GENERATIONS
#include <hip/hip_runtime_api.h>
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <string>

#include "expect.h"

#define OK(call) EXPECT((call) == hipSuccess)

namespace {

class Launcher {
 public:
  explicit Launcher(const char* path) {
    hipModule_t module = nullptr;
    OK(hipModuleLoad(&module, path));
    OK(hipModuleGetFunction(&kernel_, module, "reverse"));
    OK(hipMalloc(&data, 1 << 20));
  }

  void launch(unsigned grid, int argument = 0) {
    std::array<void*, 2> arguments{static_cast<void*>(&data), &argument};
    OK(hipModuleLaunchKernel(kernel_, grid, 1, 1, 1, 1, 1, 0, nullptr, arguments.data(), nullptr));
    OK(hipDeviceSynchronize());
  }

  void* data = nullptr;

 private:
  hipFunction_t kernel_ = nullptr;
};

// The hung rank's third kernel is for SIMKFD_ENDLESS_GRID=666. The others then wait in MPI.
void ranks(const char* code, int hung) {
  int rank = 0;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  Launcher launcher(code);
  for (int step = 0; step < 5; ++step) {
    launcher.launch(rank == hung && step == 2 ? 666 : 1);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
}

// The text goes into a buffer, and four bytes at a time into arguments.
void secret(const char* code, const std::string& text) {
  Launcher launcher(code);
  OK(hipMemcpy(launcher.data, text.data(), text.size(), hipMemcpyHostToDevice));
  int word = 0;
  memcpy(&word, text.data(), sizeof word);
  launcher.launch(1, word);
  std::string back(text.size(), ' ');
  OK(hipMemcpy(back.data(), launcher.data, back.size(), hipMemcpyDeviceToHost));
}

// Each generation forks a child that uses HIP and one that does not, uses HIP itself, and then becomes the
// next.
void family(char** argv, int generations) {
  const auto inChild = [](auto body) {
    const pid_t child = fork();
    if (child == 0) body(), exit(0);
    int status = -1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
  };
  inChild([&] { Launcher(argv[1]).launch(1); });
  Launcher launcher(argv[1]);
  launcher.launch(1);
  inChild([] { execlp("true", "true", nullptr); });
  launcher.launch(1);
  if (generations > 1)
    execl(argv[0], argv[0], argv[1], argv[2], std::to_string(generations - 1).c_str(), nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  EXPECT(argc == 4);
  const std::string job = argv[2];
  if (job == "ranks") ranks(argv[1], std::stoi(argv[3]));
  if (job == "secret") secret(argv[1], argv[3]);
  if (job == "family") family(argv, std::stoi(argv[3]));
  puts("PASS");
}
