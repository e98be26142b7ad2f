// Usage: hip_tour FEATURE...
// HIP client: one small use of each feature. It prints a line for each, with the values that came back, which
// are right only where HIP's own kernels have an effect.
#include <hip/hip_runtime.h>
// This one needs the one above.
#include <hip/hip_cooperative_groups.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"

#define OK(call) EXPECT((call) == hipSuccess)

__global__ void bump(int* data) { data[threadIdx.x] += 1; }
__global__ void talk(int value) { printf("%d\n", value); }
// This is the device's malloc, which clang declares only where it finds a whole installation of HIP.
extern "C" __device__ unsigned long long __ockl_dm_alloc(unsigned long long bytes);
__global__ void allocate(void** result) { *result = reinterpret_cast<void*>(__ockl_dm_alloc(16)); }
__global__ void meet(int* data) {
  cooperative_groups::this_grid().sync();
  *data = 1;
}
__global__ void spill(int* data) {
  volatile int copy[2000];
  for (int i = 0; i < 2000; ++i) copy[i] = data[i];
  *data = copy[*data];
}

namespace {

constexpr size_t kBytes = size_t{1} << 20;
constexpr size_t kCount = kBytes / sizeof(int);

int* deviceMemory() {
  int* memory = nullptr;
  OK(hipMalloc(&memory, kBytes));
  return memory;
}

hipStream_t newStream() {
  hipStream_t stream = nullptr;
  OK(hipStreamCreate(&stream));
  return stream;
}

hipEvent_t newEvent(unsigned flags = hipEventDefault) {
  hipEvent_t event = nullptr;
  OK(hipEventCreateWithFlags(&event, flags));
  return event;
}

void finishLaunch() {
  OK(hipGetLastError());
  OK(hipDeviceSynchronize());
}

void basic() {
  int* device = deviceMemory();
  hipStream_t stream = newStream();
  hipEvent_t start = newEvent();
  hipEvent_t end = newEvent();
  std::vector<int> host(kCount, 7);
  OK(hipMemcpyAsync(device, host.data(), kBytes, hipMemcpyHostToDevice, stream));
  OK(hipEventRecord(start, stream));
  for (int i = 0; i < 20; ++i) bump<<<1, 64, 0, stream>>>(device);
  OK(hipEventRecord(end, stream));
  OK(hipMemsetAsync(device, 1, 64, stream));
  OK(hipMemcpyAsync(host.data(), device, kBytes, hipMemcpyDeviceToHost, stream));
  OK(hipStreamSynchronize(stream));
  float milliseconds = 0;
  OK(hipEventElapsedTime(&milliseconds, start, end));
  printf("set %#x, copied %d, ", host[0], host[1000]);
  OK(hipFree(device));
  OK(hipStreamDestroy(stream));
}

// It forks, so it must come before anything that starts HIP. It never ends on the simulated driver.
void ipcEvent() {
  int ends[2];
  hipIpcEventHandle_t handle{};
  EXPECT(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    close(ends[1]);
    EXPECT(read(ends[0], &handle, sizeof handle) == sizeof handle);
    hipEvent_t event = nullptr;
    hipStream_t stream = newStream();
    OK(hipIpcOpenEventHandle(&event, handle));
    OK(hipStreamWaitEvent(stream, event, 0));
    OK(hipStreamSynchronize(stream));
    exit(0);
  }
  hipEvent_t event = newEvent(hipEventInterprocess | hipEventDisableTiming);
  hipStream_t stream = newStream();
  OK(hipIpcGetEventHandle(&handle, event));
  bump<<<1, 64, 0, stream>>>(deviceMemory());
  OK(hipEventRecord(event, stream));
  EXPECT(write(ends[1], &handle, sizeof handle) == sizeof handle);
  int status = 0;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

void useTexture(const hipResourceDesc& resource) {
  const hipTextureDesc sampling{};
  hipTextureObject_t texture{};
  OK(hipCreateTextureObject(&texture, &resource, &sampling, nullptr));
  bump<<<1, 64>>>(deviceMemory());
  finishLaunch();
  OK(hipDestroyTextureObject(texture));
}

// Each element holds its own index, and travels through two arrays.
void textures() {
  constexpr size_t kWidth = 100;
  constexpr size_t kHeight = 30;
  constexpr size_t kRow = kWidth * sizeof(float);
  const hipChannelFormatDesc format = hipCreateChannelDesc(32, 0, 0, 0, hipChannelFormatKindFloat);
  hipArray_t first = nullptr;
  hipArray_t second = nullptr;
  OK(hipMallocArray(&first, &format, kWidth, kHeight));
  OK(hipMallocArray(&second, &format, kWidth, kHeight));
  std::vector<float> host(kWidth * kHeight);
  std::iota(host.begin(), host.end(), 0.0F);
  OK(hipMemcpy2DToArray(first, 0, 0, host.data(), kRow, kRow, kHeight, hipMemcpyHostToDevice));

  hipMemcpy3DParms between{};
  between.srcArray = first;
  between.srcPos = {5, 2, 0};
  between.dstArray = second;
  between.extent = {20, 10, 1};
  between.kind = hipMemcpyDeviceToDevice;
  OK(hipMemcpy3D(&between));
  int* device = deviceMemory();
  OK(hipMemcpy2DFromArray(device, kRow, second, 0, 0, kRow, 10, hipMemcpyDeviceToDevice));
  OK(hipMemcpy2DToArray(first, 0, 0, device, kRow, kRow, 10, hipMemcpyDeviceToDevice));
  OK(hipMemcpy2DFromArray(host.data(), kRow, first, 0, 0, kRow, kHeight, hipMemcpyDeviceToHost));
  printf("moved %g and %g, kept %g, ", host[0], host[9 * kWidth + 19], host[10 * kWidth]);

  hipResourceDesc resource{};
  resource.resType = hipResourceTypeArray;
  resource.res.array.array = first;
  useTexture(resource);
  resource.resType = hipResourceTypeLinear;
  resource.res.linear = {device, format, kRow};
  useTexture(resource);
  resource.resType = hipResourceTypePitch2D;
  resource.res.pitch2D = {device, format, kWidth, kHeight, 512};
  useTexture(resource);
  OK(hipFreeArray(first));
  OK(hipFreeArray(second));
}

void pitch() {
  constexpr size_t kRow = 300;
  constexpr size_t kRows = 20;
  void* device = nullptr;
  size_t pitch = 0;
  const std::vector<char> host(kRow * kRows);
  OK(hipMallocPitch(&device, &pitch, kRow, kRows));
  OK(hipMemcpy2D(device, pitch, host.data(), kRow, kRow, kRows, hipMemcpyHostToDevice));
  OK(hipMemset2D(device, pitch, 1, kRow, kRows));
  OK(hipDeviceSynchronize());
}

void managed() {
  int* memory = nullptr;
  OK(hipMallocManaged(&memory, kBytes));
  memory[0] = 5;
  OK(hipMemAdvise(memory, kBytes, hipMemAdviseSetReadMostly, 0));
  OK(hipMemPrefetchAsync(memory, kBytes, 0, nullptr));
  bump<<<1, 64>>>(memory);
  OK(hipMemPrefetchAsync(memory, kBytes, hipCpuDeviceId, nullptr));
  finishLaunch();
  OK(hipFree(memory));
}

// Only HIP 6 implements this. Its hipMemAllocationProp has another layout than that of Debian's headers.
void virtualMemory() {
  struct {
    hipMemAllocationType type = hipMemAllocationTypePinned;
    int handleType = 0;
    hipMemLocation location{hipMemLocationTypeDevice, 0};
    void* unused[2]{};
  } wanted;
  const auto* properties = reinterpret_cast<const hipMemAllocationProp*>(&wanted);
  size_t granule = 0;
  OK(hipMemGetAllocationGranularity(&granule, properties, hipMemAllocationGranularityMinimum));
  const size_t bytes = 2 * kBytes / granule * granule;
  void* range = nullptr;
  hipMemGenericAllocationHandle_t handle{};
  const hipMemAccessDesc access{wanted.location, hipMemAccessFlagsProtReadWrite};
  const int value = 9;
  OK(hipMemAddressReserve(&range, 4 * bytes, 0, nullptr, 0));
  OK(hipMemCreate(&handle, bytes, properties, 0));
  OK(hipMemMap(range, bytes, 0, handle, 0));
  OK(hipMemSetAccess(range, bytes, &access, 1));
  OK(hipMemcpy(range, &value, sizeof value, hipMemcpyHostToDevice));
  bump<<<1, 64>>>(static_cast<int*>(range));
  finishLaunch();
  OK(hipMemUnmap(range, bytes));
  OK(hipMemRelease(handle));
  OK(hipMemAddressFree(range, 4 * bytes));
}

void pool() {
  hipStream_t stream = newStream();
  for (int i = 0; i < 5; ++i) {
    void* memory = nullptr;
    OK(hipMallocAsync(&memory, kBytes, stream));
    bump<<<1, 64, 0, stream>>>(static_cast<int*>(memory));
    OK(hipFreeAsync(memory, stream));
  }
  OK(hipStreamSynchronize(stream));
}

void graph() {
  constexpr size_t kPage = 4096;
  int* device = deviceMemory();
  int* host = nullptr;
  OK(hipHostMalloc(&host, kPage));
  hipStream_t trunk = newStream();
  hipStream_t branch = newStream();
  hipEvent_t forked = newEvent();
  hipEvent_t joined = newEvent();
  OK(hipStreamBeginCapture(trunk, hipStreamCaptureModeGlobal));
  OK(hipMemsetAsync(device, 0, kPage, trunk));
  OK(hipEventRecord(forked, trunk));
  OK(hipStreamWaitEvent(branch, forked, 0));
  for (int i = 0; i < 5; ++i) {
    bump<<<1, 64, 0, trunk>>>(device);
    bump<<<1, 64, 0, branch>>>(device + 64);
  }
  OK(hipEventRecord(joined, branch));
  OK(hipStreamWaitEvent(trunk, joined, 0));
  OK(hipMemcpyAsync(host, device, kPage, hipMemcpyDeviceToHost, trunk));
  hipGraph_t captured = nullptr;
  hipGraphExec_t executable = nullptr;
  OK(hipStreamEndCapture(trunk, &captured));
  OK(hipGraphInstantiate(&executable, captured, nullptr, nullptr, 0));
  for (int i = 0; i < 10; ++i) OK(hipGraphLaunch(executable, trunk));
  OK(hipStreamSynchronize(trunk));
  OK(hipGraphExecDestroy(executable));
  OK(hipGraphDestroy(captured));
}

void cooperative() {
  int* device = deviceMemory();
  void* arguments[] = {static_cast<void*>(&device)};
  OK(hipLaunchCooperativeKernel(reinterpret_cast<void*>(meet), dim3(2), dim3(64), arguments, 0, newStream()));
  OK(hipDeviceSynchronize());
}

void waitValue() {
  uint64_t* flag = nullptr;
  OK(hipExtMallocWithFlags(reinterpret_cast<void**>(&flag), sizeof *flag, hipMallocSignalMemory));
  *flag = 0;
  hipStream_t waiter = newStream();
  // Streams of one priority may share a hardware queue, where the write would be stuck behind the wait.
  hipStream_t writer = nullptr;
  OK(hipStreamCreateWithPriority(&writer, hipStreamDefault, -1));
  OK(hipStreamWaitValue64(waiter, flag, 3, hipStreamWaitValueEq));
  bump<<<1, 64, 0, waiter>>>(deviceMemory());
  OK(hipStreamWriteValue64(writer, flag, 3, 0));
  OK(hipStreamSynchronize(waiter));
  OK(hipStreamSynchronize(writer));
}

void callbacks() {
  static std::atomic<int> calls;
  hipStream_t stream = newStream();
  int* device = deviceMemory();
  for (int i = 0; i < 5; ++i) {
    bump<<<1, 64, 0, stream>>>(device);
    OK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void*) { ++calls; }, nullptr, 0));
  }
  OK(hipStreamSynchronize(stream));
  printf("%d calls, ", calls.load());
}

void devicePrintf() {
  talk<<<1, 1>>>(1);
  finishLaunch();
}

void deviceMalloc() {
  allocate<<<1, 1>>>(reinterpret_cast<void**>(deviceMemory()));
  finishLaunch();
}

void scratch() {
  spill<<<64, 256>>>(deviceMemory());
  finishLaunch();
}

void hostRegister() {
  std::vector<int> host(kCount);
  void* seenByDevice = nullptr;
  OK(hipHostRegister(host.data(), kBytes, 0));
  OK(hipHostGetDevicePointer(&seenByDevice, host.data(), 0));
  bump<<<1, 64>>>(static_cast<int*>(seenByDevice));
  OK(hipMemcpy(deviceMemory(), host.data(), kBytes, hipMemcpyHostToDevice));
  OK(hipHostUnregister(host.data()));
}

void priority() {
  hipStream_t urgent = nullptr;
  hipStream_t masked = nullptr;
  const uint32_t mask = 15;
  OK(hipStreamCreateWithPriority(&urgent, 0, -1));
  OK(hipExtStreamCreateWithCUMask(&masked, 1, &mask));
  for (hipStream_t stream : {urgent, masked}) bump<<<1, 64, 0, stream>>>(deviceMemory());
  finishLaunch();
  for (hipStream_t stream : {urgent, masked}) OK(hipStreamDestroy(stream));
}

void threads() {
  std::vector<std::thread> all(6);
  for (std::thread& thread : all) {
    thread = std::thread([] {
      int* device = deviceMemory();
      for (int i = 0, value = 0; i < 10; ++i) {
        bump<<<1, 64, 0, hipStreamPerThread>>>(device);
        OK(hipMemcpyAsync(&value, device, sizeof value, hipMemcpyDeviceToHost, hipStreamPerThread));
        OK(hipStreamSynchronize(hipStreamPerThread));
      }
    });
  }
  for (std::thread& thread : all) thread.join();
}

void reset() {
  size_t available = 0;
  size_t total = 0;
  OK(hipMemGetInfo(&available, &total));
  bump<<<1, 64>>>(deviceMemory());
  finishLaunch();
  OK(hipDeviceReset());
  bump<<<1, 64>>>(deviceMemory());
  finishLaunch();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> features{{"basic", basic},
                                                   {"callbacks", callbacks},
                                                   {"cooperative", cooperative},
                                                   {"device_malloc", deviceMalloc},
                                                   {"graph", graph},
                                                   {"host_register", hostRegister},
                                                   {"ipc_event", ipcEvent},
                                                   {"managed", managed},
                                                   {"pitch", pitch},
                                                   {"pool", pool},
                                                   {"printf", devicePrintf},
                                                   {"priority", priority},
                                                   {"reset", reset},
                                                   {"scratch", scratch},
                                                   {"textures", textures},
                                                   {"threads", threads},
                                                   {"virtual_memory", virtualMemory},
                                                   {"wait_value", waitValue}};
  for (int i = 1; i < argc; ++i) {
    EXPECT(features.count(argv[i]) == 1);
    features.at(argv[i])();
    printf("%s ok\n", argv[i]);
    (void)fflush(stdout);
  }
}
