// Kernels without bodies, so that every result is a host kernel's. Usage: launches MODE [ARGUMENT]
#include <hip/hip_runtime.h>
#include <sched.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "../clients/expect.h"
#include "launches.h"

#define CHECK(call) EXPECT((call) == hipSuccess)

namespace model {
__device__ int* mailbox;
__constant__ int offsets[2] = {100, 200};
}  // namespace model

__global__ void saxpy(int, float, const float*, float*) {}
template <class T>
__global__ void mark(T*) {}
__global__ void describe(char, double, Buffers, int*) {}
__global__ void gather(Buffers) {}
__global__ void post() { *model::mailbox = model::offsets[0]; }
__global__ void echo(int*, int*, int) {}
extern "C" __global__ void act(KernelAction, int*) {}

template <class T>
T* onDevice(const std::vector<T>& values) {
  T* memory = nullptr;
  CHECK(hipMalloc(&memory, values.size() * sizeof(T)));
  CHECK(hipMemcpy(static_cast<void*>(memory), static_cast<const void*>(values.data()),
                  values.size() * sizeof(T), hipMemcpyHostToDevice));
  return memory;
}

template <class T>
T fetch(const T* memory) {
  T value{};
  CHECK(hipMemcpy(static_cast<void*>(&value), static_cast<const void*>(memory), sizeof value,
                  hipMemcpyDeviceToHost));
  return value;
}

int* pinned() {
  int* memory = nullptr;
  CHECK(hipHostMalloc(&memory, 4096));
  memset(memory, 0, 4096);
  return memory;
}

void computeSaxpy() {
  float* x = onDevice<float>({1, 2, 3});
  float* y = onDevice<float>({10, 20, 30});
  for (int i = 0; i < 2; ++i) saxpy<<<1, 64>>>(3, 2, x, y);
  printf("saxpy %g %g %g\n", fetch(y), fetch(y + 1), fetch(y + 2));
}

void chooseByName() {
  int* narrow = onDevice<int>({0});
  long* wide = onDevice<long>({0});
  mark<<<1, 1>>>(narrow);
  mark<<<1, 1>>>(wide);
  printf("mark %d %ld\n", fetch(narrow), fetch(wide));
}

void followAddresses() {
  std::vector<int> registered(2048, 7);
  CHECK(hipHostRegister(registered.data(), registered.size() * sizeof(int), hipHostRegisterMapped));
  Buffers buffers{nullptr, onDevice<int*>({nullptr}), pinned()};
  CHECK(hipHostGetDevicePointer(reinterpret_cast<void**>(&buffers.registered), registered.data(), 0));
  gather<<<1, 1>>>(buffers);
  const bool isSame = fetch(buffers.table) == buffers.registered + 1;
  printf("gather %d %d, %s address\n", *buffers.pinned, registered[1], isSame ? "the same" : "another");

  int* mailbox = pinned();
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(model::mailbox), static_cast<void*>(&mailbox), sizeof mailbox));
  post<<<1, 1>>>();
  CHECK(hipDeviceSynchronize());
  printf("post %d\n", *mailbox);

  for (int i = 0; i < 2; ++i) describe<<<dim3(3, 2), dim3(16, 4, 2), 512>>>('a' + i, 0.5, buffers, nullptr);
  CHECK(hipDeviceSynchronize());
}

// These are HIP's own kernels.
void copyAndFill() {
  constexpr size_t kSide = 64;
  char* first = onDevice(std::vector<char>(kSide * kSide, '.'));
  char* second = onDevice(std::vector<char>(kSide * kSide, '-'));
  CHECK(hipMemset(first, 'a', 16));
  CHECK(hipMemsetD32(first + 16, 0x65646362, 2));
  CHECK(hipMemset2D(first + kSide + 8, kSide, 'x', 8, 2));
  CHECK(hipMemcpy(second + 1, first + 14, 11, hipMemcpyDeviceToDevice));
  CHECK(hipMemcpy2D(second + 14, 5, first + kSide + 6, kSide, 4, 3, hipMemcpyDeviceToDevice));
  char text[31]{};
  CHECK(hipMemcpy(text, second, sizeof text - 1, hipMemcpyDeviceToHost));
  printf("copies %s\n", text);
}

// The kernel answers each number that the host posts, while it runs.
void converse(int rounds) {
  int* question = pinned();
  int* answer = pinned();
  echo<<<1, 1>>>(question, answer, rounds);
  static_cast<void>(hipStreamQuery(nullptr));
  int sum = 0;
  for (int round = 1; round <= rounds; ++round) {
    __atomic_store_n(question, round, __ATOMIC_RELEASE);
    while (__atomic_load_n(answer, __ATOMIC_ACQUIRE) != -round) sched_yield();
    sum += round;
  }
  CHECK(hipDeviceSynchronize());
  printf("echo %d\n", sum);
}

int main(int argc, char** argv) {
  EXPECT(setvbuf(stdout, nullptr, _IOLBF, 0) == 0);
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "tour") {
    computeSaxpy();
    chooseByName();
    followAddresses();
    copyAndFill();
    converse(20);
  } else if (mode == "saxpy") {
    computeSaxpy();
  } else if (mode == "converse") {
    converse(std::stoi(argv[2]));
  } else if (mode == "wait_at_exit") {
    int* result = pinned();
    EXPECT(atexit([] { CHECK(hipDeviceSynchronize()); }) == 0);
    act<<<1, 1>>>(KernelAction::WaitInVain, result);
    CHECK(hipDeviceSynchronize());
    act<<<1, 1>>>(KernelAction::WaitInVain, result);
  } else if (mode == "act") {
    const auto action = static_cast<KernelAction>(std::stoi(argv[2]));
    int* result = pinned();
    if (action == KernelAction::PrintWhileProgramHoldsStdout) flockfile(stdout);
    for (int i = 0; i < 3; ++i) act<<<1, 1>>>(action, result);
    CHECK(hipDeviceSynchronize());
    printf("act %d\n", *result);
  } else {
    return 2;
  }
}
