// HIP client: each kind of memory, stream and launch, once.
#include <hip/hip_runtime.h>

#include <numeric>
#include <thread>
#include <vector>

#include "expect.h"

#define OK(call) EXPECT((call) == hipSuccess)

__device__ int table[64];
__global__ void touch(int* data) { data[threadIdx.x] += table[threadIdx.x]; }
// printf makes HIP start a thread that listens to the device.
__global__ void speak(int value) { printf("%d\n", value); }

namespace {

constexpr size_t kCount = size_t{1} << 16;
constexpr size_t kBytes = kCount * sizeof(int);

std::vector<int> counting(size_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

void memoryKinds(hipStream_t stream) {
  int* managed = nullptr;
  OK(hipMallocManaged(&managed, kBytes));
  touch<<<1, 64, 0, stream>>>(managed);

  std::vector<int> registered = counting(kCount);
  int* device = nullptr;
  OK(hipHostRegister(registered.data(), kBytes, hipHostRegisterDefault));
  OK(hipMalloc(&device, kBytes));
  OK(hipMemcpyAsync(device, registered.data(), kBytes, hipMemcpyHostToDevice, stream));
  OK(hipStreamSynchronize(stream));
  std::vector<int> back(kCount);
  OK(hipMemcpy(back.data(), device, kBytes, hipMemcpyDeviceToHost));
  OK(hipHostUnregister(registered.data()));

  hipPointerAttribute_t attributes;
  size_t available = 0;
  size_t total = 0;
  OK(hipPointerGetAttributes(&attributes, device + 1));
  OK(hipMemGetInfo(&available, &total));
  OK(hipFree(device));
  OK(hipFree(managed));
  EXPECT(hipMalloc(&device, 2 * total) != hipSuccess && hipGetLastError() != hipSuccess);
}

void rectanglesAndVariables(hipStream_t stream) {
  constexpr size_t kRowBytes = 1000;
  constexpr size_t kRows = 200;
  void* pitched = nullptr;
  void* pinned = nullptr;
  size_t pitch = 0;
  OK(hipMallocPitch(&pitched, &pitch, kRowBytes, kRows));
  OK(hipHostMalloc(&pinned, kRowBytes * kRows));
  OK(hipMemcpy2DAsync(pitched, pitch, pinned, kRowBytes, kRowBytes, kRows, hipMemcpyHostToDevice, stream));
  OK(hipMemcpy2D(pinned, kRowBytes, pitched, pitch, kRowBytes, kRows, hipMemcpyDeviceToHost));

  std::vector<int> values = counting(64);
  OK(hipMemcpyToSymbol(HIP_SYMBOL(table), values.data(), sizeof table));
  OK(hipMemcpyFromSymbol(values.data(), HIP_SYMBOL(table), sizeof table));
}

void streamKinds() {
  hipStream_t urgent = nullptr;
  hipStream_t masked = nullptr;
  hipEvent_t event = nullptr;
  const uint32_t mask = 0x0f;
  OK(hipStreamCreateWithPriority(&urgent, hipStreamNonBlocking, -1));
  OK(hipExtStreamCreateWithCUMask(&masked, 1, &mask));
  OK(hipEventCreateWithFlags(&event, hipEventBlockingSync));
  for (hipStream_t stream : {urgent, masked}) {
    touch<<<1, 64, 128, stream>>>(nullptr);
    OK(hipEventRecord(event, stream));
    while (hipEventQuery(event) == hipErrorNotReady || hipStreamQuery(stream) == hipErrorNotReady)
      std::this_thread::yield();
    OK(hipStreamDestroy(stream));
  }
}

// The host releases the stream with a plain store.
void waitForValue(hipStream_t stream) {
  uint64_t* flag = nullptr;
  OK(hipExtMallocWithFlags(reinterpret_cast<void**>(&flag), sizeof *flag, hipMallocSignalMemory));
  *flag = 0;
  OK(hipStreamWaitValue64(stream, flag, 5, hipStreamWaitValueEq, ~uint64_t{0}));
  touch<<<1, 64, 0, stream>>>(nullptr);
  __atomic_store_n(flag, 5, __ATOMIC_RELEASE);
  OK(hipStreamSynchronize(stream));
}

}  // namespace

int main() {
  hipStream_t stream = nullptr;
  OK(hipStreamCreate(&stream));
  memoryKinds(stream);
  rectanglesAndVariables(stream);
  streamKinds();
  waitForValue(stream);
  speak<<<1, 1>>>(1);
  OK(hipDeviceSynchronize());
  puts("PASS");
}
