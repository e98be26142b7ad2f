// A HIP program with a mode for each mistake that --check finds, and for the correct code that is most like
// one. A comment with a name in capitals marks a line that a finding must give.
#include <hip/hip_runtime.h>

#include <atomic>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "../clients/expect.h"

#define OK(call) EXPECT((call) == hipSuccess)

struct View {
  int count;
  float* data;
  const void* owner;
};

__device__ int counter;

__global__ void saxpy(float* y, const float* x, float a, int n) {
  if (const int i = blockIdx.x * 256 + threadIdx.x; i < n) y[i] += a * x[i];
}
__global__ void jacobi(float* y, int n) {
  if (const int i = blockIdx.x * 256 + threadIdx.x; i < n) y[i] *= .5F;
}
__global__ void residual(float* r, const float* y) { *r = y[0]; }
__global__ void clear(View view) { view.data[threadIdx.x % view.count] = 0; }
__global__ void shift(float* __restrict__ to, const float* __restrict__ from, int offset) {
  to[offset + threadIdx.x] = from[offset + threadIdx.x];
}
__global__ void count() { ++counter; }

namespace {

constexpr int kCount = 1 << 16;
constexpr size_t kBytes = kCount * sizeof(float);

std::vector<float> pageable(kCount, 1);
float* x;
float* y;
float* r;
float* pinned;
hipStream_t a;
hipStream_t b;
hipEvent_t event;

void upload(float* to, hipStream_t stream, size_t bytes = kBytes) {
  OK(hipMemcpyAsync(to, pinned, bytes, hipMemcpyHostToDevice, stream));  // UPLOAD
}
void fill(float* to, hipStream_t stream, size_t bytes = kBytes) {
  OK(hipMemsetAsync(to, 0, bytes, stream));  // FILL
}
void launch(float* to, const float* from, hipStream_t stream = nullptr) {
  saxpy<<<kCount / 256, 256, 0, stream>>>(to, from, 2, kCount);  // LAUNCH
}
float readBack(const float* from) {
  float value = 0;
  OK(hipMemcpy(&value, from, sizeof value, hipMemcpyDeviceToHost));
  return value;
}

// ---- Results.

void unit() {
  launch(y, x);
  OK(hipMemcpy(pageable.data(), y, kBytes, hipMemcpyDeviceToHost));
}

// It ends after 20 rounds on a GPU.
void solver() {
  OK(hipMemcpy(r, pageable.data(), sizeof *r, hipMemcpyHostToDevice));
  do {
    jacobi<<<kCount / 256, 256>>>(y, kCount);
    residual<<<1, 1>>>(r, y);
  } while (readBack(r) > 1e-6F);
}

void exitsAtOnce() {
  residual<<<1, 1>>>(r, y);
  OK(hipDeviceSynchronize());
  readBack(r);
  _Exit(0);
}

void throughCopy() {
  launch(y, x);
  OK(hipMemcpy(x, y, kBytes, hipMemcpyDeviceToDevice));
  readBack(x + 7);
}

void variable() {
  int value = 0;
  count<<<1, 1>>>();
  OK(hipMemcpyFromSymbol(&value, HIP_SYMBOL(counter), sizeof value));
}

void writesPinned() { launch(pinned, x); }

void ownData() {
  launch(y, pinned);
  launch(y, x);
  EXPECT(readBack(x) == 1);
  OK(hipMemset(y, 0, kBytes));
  EXPECT(readBack(y) == 0);
  residual<<<1, 1>>>(r, y);
  OK(hipMemcpy(r, pageable.data(), sizeof *r, hipMemcpyHostToDevice));
  EXPECT(readBack(r) == 1);
}

// ---- Pointers.

void freed() {
  OK(hipFree(x));  // FREE
  // Without the check, this would have the same address.
  float* successor = nullptr;
  OK(hipMalloc(&successor, kBytes));
  launch(y, x);
  x = successor;
}

void freedInStructure() {
  OK(hipFree(x));
  clear<<<1, 1>>>(View{1, x + 4, nullptr});
  x = nullptr;
}

void hostPointer() { launch(y, pageable.data()); }

void freedWhileQueued() {
  float* pooled = nullptr;
  OK(hipMallocAsync(reinterpret_cast<void**>(&pooled), kBytes, a));
  OK(hipStreamSynchronize(a));
  launch(y, pooled, b);
  OK(hipFreeAsync(pooled, a));  // FREE_ASYNC
}

void goodPointers() {
  float* managed = nullptr;
  float* registered = nullptr;
  float* neighbour = nullptr;
  OK(hipMallocManaged(&managed, kBytes));
  OK(hipMalloc(&neighbour, kBytes));
  OK(hipHostRegister(pageable.data(), kBytes, 0));
  OK(hipHostGetDevicePointer(reinterpret_cast<void**>(&registered), pageable.data(), 0));
  OK(hipFree(x));
  x = nullptr;
  for (const float* pointer : {managed, pinned, registered, y + kCount, y - 1, neighbour + kCount, x})
    launch(y, pointer, a);
  const int onStack = 0;
  clear<<<1, 1, 0, a>>>(View{1, y, &onStack});
  // Each of these waits for the kernels.
  OK(hipHostUnregister(pageable.data()));
  launch(y, neighbour, a);
  OK(hipFree(neighbour));
  OK(hipFree(managed));
}

// ---- Leaks.

void leak() {
  void* lost = nullptr;
  for (int i = 0; i < 100; ++i) OK(hipMalloc(&lost, 1 << 20));  // LEAK
  OK(hipEventCreate(&event));
}

struct FreedLast {
  ~FreedLast() {
    if (memory != nullptr) OK(hipFree(memory));
  }
  void* memory = nullptr;
} freedLast;

void freedByDestructor() {
  size_t pitch = 0;
  OK(hipMallocPitch(&freedLast.memory, &pitch, 100, 100));
}

// ---- Races.

void missingWait() {
  launch(y, x, a);
  OK(hipMemcpyAsync(pinned, y, kBytes, hipMemcpyDeviceToHost, b));  // DOWNLOAD
}

void copyAndFill() {
  upload(y, a);
  // The copy has ended by now, but the program does not know that.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  fill(y + 16, b, 64);
}

void eventTooEarly() {
  OK(hipEventRecord(event, a));
  upload(y, a);
  OK(hipStreamWaitEvent(b, event, 0));
  fill(y, b);
}

void overwritesInput() {
  shift<<<1, 1, 0, a>>>(y, x, 0);
  fill(x, b);
}

void orderedByStreams() {
  upload(y, a);
  OK(hipEventRecord(event, a));
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  OK(hipStreamWaitEvent(b, event, 0));
  fill(y, b);
  OK(hipStreamSynchronize(b));
  launch(y, x, a);
  OK(hipEventRecord(event, a));
  OK(hipEventSynchronize(event));
  fill(y, b);
  while (hipStreamQuery(b) != hipSuccess) std::this_thread::yield();
  fill(y, a);
  OK(hipMemcpyAsync(pageable.data(), y, kBytes, hipMemcpyDeviceToHost, a));
  fill(y, b);
  OK(hipDeviceSynchronize());
  hipStream_t blocking = nullptr;
  OK(hipStreamCreate(&blocking));
  upload(y, blocking);
  fill(y, nullptr);
  upload(y, blocking);
  OK(hipStreamDestroy(blocking));
}

void orderedByThreads() {
  std::atomic<int> turn = 0;
  const auto takeTurns = [&](int parity, hipStream_t stream) {
    for (int round = parity; round < 8; round += 2) {
      while (turn != round) std::this_thread::yield();
      fill(y, stream);
      OK(hipStreamSynchronize(stream));
      ++turn;
    }
  };
  std::thread other(takeTurns, 1, b);
  takeTurns(0, a);
  other.join();
  fill(y, a);
  const auto tell = [](hipStream_t, hipError_t, void* told) { *static_cast<std::atomic<int>*>(told) = 0; };
  OK(hipStreamAddCallback(a, tell, &turn, 0));
  while (turn != 0) std::this_thread::yield();
  fill(y, b);
}

// More streams than HIP has queues, on threads that ring each other's doorbells.
void separateParts() {
  constexpr int kParts = 8;
  constexpr int kPart = kCount / kParts;
  std::vector<std::thread> threads;
  threads.reserve(kParts);
  for (int part = 0; part < kParts; ++part) {
    threads.emplace_back([part] {
      hipStream_t stream = nullptr;
      OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
      for (int round = 0; round < 4; ++round) {
        fill(x + part * kPart, stream, kPart * sizeof(float));
        shift<<<1, 1, 0, stream>>>(y, x, part * kPart);
        upload(y + part * kPart, stream, kPart * sizeof(float));
      }
      OK(hipStreamSynchronize(stream));
      OK(hipStreamDestroy(stream));
    });
  }
  for (std::thread& thread : threads) thread.join();
  OK(hipMemset2DAsync(y, 1024, 0, 512, 8, a));
  OK(hipMemcpy2DAsync(y + 128, 1024, pinned, 512, 512, 8, hipMemcpyHostToDevice, b));
}

void graph() {
  hipGraph_t captured = nullptr;
  hipGraphExec_t executable = nullptr;
  OK(hipStreamBeginCapture(a, hipStreamCaptureModeGlobal));
  fill(y, a);
  launch(y, x, a);
  OK(hipStreamEndCapture(a, &captured));
  OK(hipGraphInstantiate(&executable, captured, nullptr, nullptr, 0));
  for (hipStream_t stream : {a, b}) {
    OK(hipGraphLaunch(executable, stream));
    fill(y, stream);
    OK(hipStreamSynchronize(stream));
  }
  OK(hipGraphExecDestroy(executable));
  OK(hipGraphDestroy(captured));
}

}  // namespace

int main(int count, char** modes) {
  const std::map<std::string, void (*)()> all{{"unit", unit},
                                              {"solver", solver},
                                              {"exits_at_once", exitsAtOnce},
                                              {"through_copy", throughCopy},
                                              {"variable", variable},
                                              {"writes_pinned", writesPinned},
                                              {"own_data", ownData},
                                              {"freed", freed},
                                              {"freed_in_structure", freedInStructure},
                                              {"hostptr", hostPointer},
                                              {"freed_while_queued", freedWhileQueued},
                                              {"good_pointers", goodPointers},
                                              {"leak", leak},
                                              {"freed_by_destructor", freedByDestructor},
                                              {"missync", missingWait},
                                              {"copy_and_fill", copyAndFill},
                                              {"event_too_early", eventTooEarly},
                                              {"overwrites_input", overwritesInput},
                                              {"ordered_by_streams", orderedByStreams},
                                              {"ordered_by_threads", orderedByThreads},
                                              {"separate_parts", separateParts},
                                              {"graph", graph}};
  for (const std::string mode : std::vector(modes + 1, modes + count)) {
    OK(hipMalloc(&x, kBytes));  // ALLOCATE_X
    OK(hipMalloc(&y, kBytes));  // ALLOCATE_Y
    OK(hipMalloc(&r, sizeof *r));
    OK(hipHostMalloc(&pinned, kBytes));
    for (hipStream_t* stream : {&a, &b}) OK(hipStreamCreateWithFlags(stream, hipStreamNonBlocking));
    OK(hipEventCreate(&event));  // EVENT
    for (float* buffer : {x, y}) OK(hipMemcpy(buffer, pageable.data(), kBytes, hipMemcpyHostToDevice));
    all.at(mode)();
    OK(hipDeviceSynchronize());
    // Once HIP 5.2 has a memory pool, it cannot destroy a stream.
    if (mode == "freed_while_queued") return 0;
    OK(hipEventDestroy(event));
    for (hipStream_t stream : {a, b}) OK(hipStreamDestroy(stream));
    OK(hipHostFree(pinned));
    for (float* buffer : {x, y, r}) OK(hipFree(buffer));
  }
}
