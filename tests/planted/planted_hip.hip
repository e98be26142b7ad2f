// A HIP program that is made from a seed, with or without a hang. plant.h has the details.
// Usage: planted_hip SEED none|any|KIND
#include <hip/hip_runtime.h>

#include "tests/planted/plant.h"

#define OK(call) EXPECT((call) == hipSuccess)

__global__ void advance(int* data) { data[threadIdx.x] += 1; }
__global__ void endless(volatile int* data) {
  while (*data >= 0) {
  }
}

namespace client {
namespace {

class Worker {
 public:
  Worker() {
    for (hipStream_t& stream : streams_) OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    OK(hipEventCreateWithFlags(&event_, hipEventDisableTiming));
    OK(hipMalloc(&data_, kBytes));
  }
  ~Worker() {
    for (hipStream_t stream : streams_) OK(hipStreamDestroy(stream));
    OK(hipEventDestroy(event_));
  }

  void kernel(const Step& step) {
    hipStream_t stream = anyStream(step);
    launchSome(step, stream);
    if (step.isBroken && step.dice.oneIn(2)) {
      PLANT_IF(step, "hsa", (endless<<<kEndlessGrid, 1, 0, stream>>>(data_)));
    } else if (step.isBroken) {
      PLANT_IF(step, "hsa", (endless<<<kEndlessGrid, 1, 0, stream>>>(data_)));
    }
    launchSome(step, stream);
    finish(step, stream);
  }

  void callbackNeedsLock(const Step& step) {
    struct Shared {
      const Step& step;
      std::mutex mutex{};
      Latch hasRun{};
    } shared{step};
    const auto callback = [](hipStream_t, hipError_t, void* data) {
      auto& [own, mutex, hasRun] = *static_cast<Shared*>(data);
      PLANT_IF(own, "hsa", mutex.lock());
      mutex.unlock();
      hasRun.open();
    };
    hipStream_t stream = anyStream(step);
    std::unique_lock lock(shared.mutex);
    advance<<<1, 64, 0, stream>>>(data_);
    OK(hipStreamAddCallback(stream, callback, &shared, 0));
    if (!step.isBroken) lock.unlock();
    OK(hipStreamSynchronize(stream));
    shared.hasRun.wait();
  }

  // The host waits outside HIP, for a callback that is behind the kernel.
  void kernelBeforeCallback(const Step& step) {
    hipStream_t stream = anyStream(step);
    Latch hasRun;
    advance<<<1, 64, 0, stream>>>(data_);
    if (step.isBroken) PLANT_IF(step, "hsa", (endless<<<kEndlessGrid, 1, 0, stream>>>(data_)));
    OK(hipStreamAddCallback(
        stream, [](hipStream_t, hipError_t, void* latch) { static_cast<Latch*>(latch)->open(); }, &hasRun,
        0));
    hasRun.wait();
    OK(hipStreamSynchronize(stream));
  }

  void pollForCallback(const Step& step) {
    hipStream_t stream = anyStream(step);
    std::atomic<bool> hasRun = false;
    if (step.isBroken) PLANT_IF(step, "hsa", (endless<<<kEndlessGrid, 1, 0, stream>>>(data_)));
    const auto note = [](hipStream_t, hipError_t, void* flag) {
      *static_cast<std::atomic<bool>*>(flag) = true;
    };
    OK(hipStreamAddCallback(stream, note, &hasRun, 0));
    const bool spins = step.dice.oneIn(2);
    while (!hasRun)
      spins ? std::this_thread::yield() : std::this_thread::sleep_for(std::chrono::milliseconds(2));
    OK(hipStreamSynchronize(stream));
  }

  // The host writes the value, because another stream's write could land behind the wait in a shared queue.
  void awaitValue(const Step& step) {
    hipStream_t stream = anyStream(step);
    void* value = nullptr;
    OK(hipExtMallocWithFlags(&value, sizeof(uint64_t), hipMallocSignalMemory));
    __atomic_store_n(static_cast<uint64_t*>(value), 0, __ATOMIC_RELEASE);
    PLANT_IF(step, "hsa", OK(hipStreamWaitValue64(stream, value, 2, hipStreamWaitValueEq, ~0ULL)));
    __atomic_store_n(static_cast<uint64_t*>(value), step.isBroken ? step.dice.between(0, 1) : 2,
                     __ATOMIC_RELEASE);
    if (*static_cast<volatile uint64_t*>(value) != 1) launchSome(step, stream);
    finish(step, stream);
  }

  void relock(const Step& step) {
    lockTwice(step, [&] { work(step); });
  }
  void lockOrder(const Step& step) {
    lockInTwoOrders(step, [&] { work(step); });
  }
  void atExit(const Step& step) {
    work(step);
    lockAtExit(step);
  }

 private:
  static constexpr size_t kBytes = 4096;

  hipStream_t anyStream(const Step& step) { return streams_[step.dice.between(0, 1)]; }

  void launchSome(const Step& step, hipStream_t stream) {
    for (unsigned count = step.dice.between(0, 8); count > 0; --count) {
      if (step.dice.oneIn(5)) OK(hipMemsetAsync(data_, 0, kBytes, stream));
      advance<<<step.dice.between(1, 4), 64, 0, stream>>>(data_);
    }
  }

  void finish(const Step& step, hipStream_t stream) {
    hipStream_t other = streams_[stream == streams_[0] ? 1 : 0];
    switch (step.dice.between(0, 3)) {
      case 0: OK(hipStreamSynchronize(stream)); break;
      case 1:
        OK(hipEventRecord(event_, stream));
        OK(hipEventSynchronize(event_));
        break;
      case 2:
        OK(hipEventRecord(event_, stream));
        OK(hipStreamWaitEvent(other, event_, 0));
        OK(hipStreamSynchronize(other));
        break;
      default:
        while (hipStreamQuery(stream) == hipErrorNotReady)
          std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }

  void work(const Step& step) {
    hipStream_t stream = anyStream(step);
    launchSome(step, stream);
    finish(step, stream);
  }

  hipStream_t streams_[2]{};
  hipEvent_t event_{};
  int* data_ = nullptr;
};

}  // namespace
}  // namespace client

int main(int count, char** arguments) {
  using client::Worker;
  EXPECT(count == 3);
  OK(hipInit(0));
  client::runWorkers<Worker>({{"kernel", &Worker::kernel},
                              {"callback_lock", &Worker::callbackNeedsLock},
                              {"kernel_before_callback", &Worker::kernelBeforeCallback},
                              {"kernel_before_poll", &Worker::pollForCallback},
                              {"value", &Worker::awaitValue},
                              {"relock", &Worker::relock},
                              {"lock_order", &Worker::lockOrder},
                              {"exit", &Worker::atExit}},
                             arguments[1], arguments[2]);
}
