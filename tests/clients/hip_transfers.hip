// HIP client: fills, copies and stream operations, each checked byte by byte against the same operation on
// the host.
#include <hip/hip_runtime.h>

#include <cstring>
#include <vector>

#include "expect.h"

#define OK(call) EXPECT((call) == hipSuccess)

__device__ int numbers[4] = {11, 22, 33, 44};
__device__ int* third = &numbers[2];
__global__ void follow(int* out) { *out = *third; }

namespace {

using Bytes = std::vector<unsigned char>;

constexpr size_t kBytes = size_t{1} << 18;

// Memory that starts with bytes of its own, and what it should hold now. Bytes around a range are checked
// too.
struct Mirrored {
  enum Kind { Device, Pinned, Registered, Managed };

  explicit Mirrored(Kind kind = Device) : kind(kind), expected(kBytes) {
    static unsigned state = 1;
    for (unsigned char& byte : expected) byte = static_cast<unsigned char>((state = state * 69069 + 1) >> 24);
    if (kind == Device) OK(hipMalloc(&data, kBytes));
    if (kind == Pinned) OK(hipHostMalloc(&data, kBytes));
    if (kind == Managed) OK(hipMallocManaged(&data, kBytes));
    if (kind == Registered) {
      storage.resize(kBytes);
      OK(hipHostRegister(storage.data(), kBytes, hipHostRegisterMapped));
      OK(hipHostGetDevicePointer(reinterpret_cast<void**>(&data), storage.data(), 0));
    }
    OK(hipMemcpy(data, expected.data(), kBytes, hipMemcpyDefault));
  }
  Mirrored(const Mirrored&) = delete;
  Mirrored& operator=(const Mirrored&) = delete;
  ~Mirrored() {
    if (kind == Registered) {
      OK(hipHostUnregister(storage.data()));
    } else {
      OK(kind == Pinned ? hipHostFree(data) : hipFree(data));
    }
  }

  bool isRight() const {
    Bytes found(kBytes);
    OK(hipDeviceSynchronize());
    OK(hipMemcpy(found.data(), data, kBytes, hipMemcpyDefault));
    return found == expected;
  }

  template <class T>
  void expectFill(size_t offset, T value, size_t count) {
    for (size_t i = 0; i < count; ++i) memcpy(&expected[offset + i * sizeof value], &value, sizeof value);
  }
  void expectCopy(size_t offset, const Mirrored& from, size_t fromOffset, size_t size) {
    memcpy(&expected[offset], &from.expected[fromOffset], size);
  }

  Kind kind;
  Bytes expected;
  Bytes storage;
  unsigned char* data = nullptr;
};

void fills(hipStream_t stream, Mirrored::Kind kind) {
  Mirrored memory(kind);
  unsigned char value = 0;
  for (const size_t offset : {0, 1, 6, 16}) {
    for (const size_t size : {1, 7, 64, 4099, 200001}) {
      // HIP 5.2.3 miscounts a fill that ends before the next multiple of 8, and runs far past the memory.
      if (offset % 8 != 0 && offset % 8 + size < 8) continue;
      OK(hipMemsetAsync(memory.data + offset, ++value, size, stream));
      memory.expectFill(offset, value, size);
      EXPECT(memory.isRight());
    }
  }
  OK(hipMemset(memory.data + 3, 0, 30000));
  memory.expectFill(3, uint8_t{0}, 30000);
  OK(hipMemsetD8(memory.data + 40001, 0x5a, 333));
  memory.expectFill(40001, uint8_t{0x5a}, 333);
  OK(hipMemsetD16(memory.data + 50002, 0x1234, 10001));
  memory.expectFill(50002, uint16_t{0x1234}, 10001);
  OK(hipMemsetD32(memory.data + 80004, 0x12345678, 20001));
  memory.expectFill(80004, uint32_t{0x12345678}, 20001);
  EXPECT(memory.isRight());
}

constexpr size_t kPitch = 512;
constexpr size_t kRows = 20;

void pitchedFills(hipStream_t stream) {
  Mirrored memory;
  for (const size_t width : {size_t{1}, size_t{101}, kPitch}) {
    const auto value = static_cast<unsigned char>(width);
    OK(hipMemset2DAsync(memory.data, kPitch, value, width, kRows, stream));
    for (size_t row = 0; row < kRows; ++row) memory.expectFill(row * kPitch, value, width);
    EXPECT(memory.isRight());
  }
  OK(hipMemset3D(make_hipPitchedPtr(memory.data, kPitch, 77, kRows), 9, make_hipExtent(77, kRows, 3)));
  for (size_t row = 0; row < 3 * kRows; ++row) memory.expectFill(row * kPitch, uint8_t{9}, 77);
  EXPECT(memory.isRight());
}

void copies(hipStream_t stream, Mirrored& to, const Mirrored& from) {
  size_t source = 0;
  for (const size_t offset : {0, 1, 4, 16}) {
    for (const size_t size : {1, 3, 64, 4099, 200000}) {
      source += offset + 16;
      OK(hipMemcpyAsync(to.data + offset, from.data + source, size, hipMemcpyDefault, stream));
      to.expectCopy(offset, from, source, size);
      EXPECT(to.isRight());
    }
  }
}

void pitchedCopies(Mirrored& to, const Mirrored& from) {
  for (const size_t width : {33, 36, 48}) {
    const size_t fromPitch = 3 * width;
    OK(hipMemcpy2D(to.data, kPitch, from.data, fromPitch, width, kRows, hipMemcpyDefault));
    for (size_t row = 0; row < kRows; ++row) to.expectCopy(row * kPitch, from, row * fromPitch, width);
    EXPECT(to.isRight());

    hipMemcpy3DParms box{};
    box.srcPtr = make_hipPitchedPtr(from.data, fromPitch, fromPitch, 9);
    box.srcPos = make_hipPos(width, 2, 1);
    box.dstPtr = make_hipPitchedPtr(to.data, kPitch, kPitch, kRows);
    box.dstPos = make_hipPos(16, 3, 2);
    box.extent = make_hipExtent(width, 5, 4);
    box.kind = hipMemcpyDefault;
    OK(hipMemcpy3D(&box));
    for (size_t z = 0; z < 4; ++z) {
      for (size_t y = 0; y < 5; ++y)
        to.expectCopy(((z + 2) * kRows + y + 3) * kPitch + 16, from,
                      ((z + 1) * 9 + y + 2) * fromPitch + width, width);
    }
    EXPECT(to.isRight());
  }
}

void variables() {
  int* pointer = nullptr;
  int* array = nullptr;
  int value = 0;
  OK(hipGetSymbolAddress(reinterpret_cast<void**>(&array), HIP_SYMBOL(numbers)));
  OK(hipMemcpyFromSymbol(static_cast<void*>(&pointer), HIP_SYMBOL(third), sizeof pointer));
  EXPECT(pointer == array + 2);
  OK(hipMemcpy(&value, pointer, sizeof value, hipMemcpyDeviceToHost));
  EXPECT(value == 33);

  Mirrored memory;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(numbers), memory.data + 100, 8, 4, hipMemcpyDeviceToDevice));
  OK(hipMemset(array + 3, 1, sizeof *array));
  OK(hipMemcpyFromSymbol(memory.data, HIP_SYMBOL(numbers), sizeof numbers, 0, hipMemcpyDeviceToDevice));
  memory.expectFill(0, 11, 1);
  memory.expectCopy(4, memory, 100, 8);
  memory.expectFill(12, 0x01010101, 1);
  follow<<<1, 1>>>(array);
  EXPECT(memory.isRight());
}

void graph(hipStream_t stream) {
  Mirrored first;
  Mirrored second;
  hipGraph_t captured = nullptr;
  hipGraphExec_t runnable = nullptr;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipMemsetAsync(first.data, 0x77, 1001, stream));
  OK(hipMemcpyAsync(second.data, first.data, 5000, hipMemcpyDeviceToDevice, stream));
  OK(hipStreamEndCapture(stream, &captured));
  OK(hipGraphInstantiate(&runnable, captured, nullptr, nullptr, 0));
  EXPECT(first.isRight() && second.isRight());
  for (int launch = 0; launch < 2; ++launch) {
    OK(hipMemsetAsync(first.data, launch, 2000, stream));
    OK(hipGraphLaunch(runnable, stream));
    first.expectFill(0, static_cast<uint8_t>(launch), 2000);
    first.expectFill(0, uint8_t{0x77}, 1001);
    second.expectCopy(0, first, 0, 5000);
    EXPECT(first.isRight() && second.isRight());
  }
}

// One stream waits, and then writes a mark. Another writes a value that must not release it, runs for a
// while, and writes one that must.
template <class T>
void streamValues(hipStream_t waiter, hipStream_t writer) {
  const auto write = [](hipStream_t stream, T* place, T value) {
    OK(sizeof(T) == 4 ? hipStreamWriteValue32(stream, place, value, 0)
                      : hipStreamWriteValue64(stream, place, value, 0));
  };
  constexpr T kTop = T{1} << (8 * sizeof(T) - 2);
  struct Wait {
    unsigned comparison;
    T value, mask, holds, releases;
  };
  T* flag = nullptr;
  T* mark = nullptr;
  OK(hipExtMallocWithFlags(reinterpret_cast<void**>(&flag), sizeof(uint64_t), hipMallocSignalMemory));
  OK(hipHostMalloc(&mark, sizeof *mark));
  for (const Wait& wait :
       {Wait{hipStreamWaitValueGte, 5, 0xff, 0x104, 6}, Wait{hipStreamWaitValueEq, kTop, ~T{1}, 0, kTop + 1},
        Wait{hipStreamWaitValueAnd, 6, 3, 5, 2}, Wait{hipStreamWaitValueNor, 1, 3, 2, 4}}) {
    *mark = 0;
    write(writer, flag, wait.holds);
    OK(hipStreamSynchronize(writer));
    EXPECT(*flag == wait.holds);
    OK(sizeof(T) == 4 ? hipStreamWaitValue32(waiter, flag, wait.value, wait.comparison, wait.mask)
                      : hipStreamWaitValue64(waiter, flag, wait.value, wait.comparison, wait.mask));
    write(waiter, mark, kTop);
    for (int round = 0; round < 10; ++round) {
      write(writer, flag, wait.holds);
      OK(hipStreamSynchronize(writer));
    }
    EXPECT(__atomic_load_n(mark, __ATOMIC_ACQUIRE) == 0);
    write(writer, flag, wait.releases);
    OK(hipStreamSynchronize(waiter));
    EXPECT(*mark == kTop);
  }
}

void peers(hipStream_t stream, int last) {
  Mirrored near;
  OK(hipSetDevice(last));
  Mirrored far;
  OK(hipMemset(far.data + 1, 3, 999));
  far.expectFill(1, uint8_t{3}, 999);
  EXPECT(far.isRight());
  OK(hipMemcpyPeer(far.data + 5000, last, near.data, 0, 70001));
  far.expectCopy(5000, near, 0, 70001);
  OK(hipSetDevice(0));
  OK(hipDeviceSynchronize());
  EXPECT(far.isRight());
  OK(hipDeviceEnablePeerAccess(last, 0));
  copies(stream, near, far);
  pitchedCopies(far, near);
}

}  // namespace

int main() {
  int devices = 0;
  hipStream_t stream = nullptr;
  hipStream_t other = nullptr;
  OK(hipGetDeviceCount(&devices));
  OK(hipStreamCreate(&stream));
  OK(hipStreamCreate(&other));
  streamValues<uint32_t>(stream, other);
  streamValues<uint64_t>(stream, other);
  for (const auto kind : {Mirrored::Device, Mirrored::Pinned, Mirrored::Registered, Mirrored::Managed}) {
    fills(stream, kind);
    Mirrored device;
    Mirrored memory(kind);
    copies(stream, device, memory);
    pitchedCopies(device, memory);
    Mirrored fresh;
    copies(stream, memory, fresh);
    pitchedCopies(memory, fresh);
  }
  pitchedFills(stream);
  variables();
  graph(stream);
  if (devices > 1) peers(stream, devices - 1);
  printf("PASS on %d devices\n", devices);
}
