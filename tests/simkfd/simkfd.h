// simkfd: an in-process stand-in for the amdkfd kernel driver and one gfx90a GPU.
#pragma once

#include <linux/kfd_ioctl.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace simkfd {

constexpr uint32_t kGpuId = 0x5151;
constexpr int kRenderMinor = 128;
constexpr uint32_t kPciDeviceId = 0x740f;
constexpr uint64_t kGpuClockHz = 100'000'000;

// Layout of the file that stands for /dev/kfd.
constexpr uint64_t kDoorbellOffset = 0;
constexpr uint64_t kDoorbellBytes = 8192;
constexpr uint64_t kMmioOffset = kDoorbellOffset + kDoorbellBytes;
constexpr uint64_t kKfdFileBytes = kMmioOffset + 4096;

// Functions that serve an ioctl return 0 or an errno value.

// driver.cpp
int kfdFile();
int renderFile();
bool isKfd(int fd);
int kfdIoctl(unsigned long request, void* argument);
uint64_t gpuTicks();
uint64_t vramBytes();
uint64_t envNumber(const char* name, uint64_t fallback);
bool envFlag(const char* name, bool fallback);
void trace(const char* format, ...) __attribute__((format(printf, 1, 2)));
[[noreturn]] void fatal(const char* format, ...) __attribute__((format(printf, 1, 2)));

// Guards the address space and the queues.
std::mutex& deviceLock();

// topology.cpp
std::optional<std::string> sysfsFile(std::string_view path);
std::optional<std::vector<std::string>> sysfsDirectory(std::string_view path);

// memory.cpp; callers hold deviceLock().
int allocateMemory(kfd_ioctl_alloc_memory_of_gpu_args& args);
int freeMemory(uint64_t handle);
int setMapped(uint64_t handle, bool mapped);
// Maps part of a buffer that has no address of its own. With 0 bytes, it removes the mapping at `address`.
int mapAt(uint64_t address, uint64_t handle, uint64_t offset, uint64_t bytes);
uint64_t fileOffsetOf(uint64_t handle);
uint64_t availableVram();
// The device's view of [address, address + bytes), or null if it is not mapped.
void* tryTranslate(uint64_t address, uint64_t bytes);
// Like tryTranslate(), but an unmapped range ends the process, as a GPU page fault would.
void* translate(uint64_t address, uint64_t bytes);
void copyBytes(uint64_t destination, uint64_t source, uint64_t bytes);
void fillWords(uint64_t destination, uint32_t value, uint64_t words);

template <class T>
T* at(uint64_t address) {
  return static_cast<T*>(translate(address, sizeof(T)));
}

// events.cpp
int createEvent(kfd_ioctl_create_event_args& args);
int destroyEvent(uint32_t id);
int setEvent(uint32_t id);
int resetEvent(uint32_t id);
int waitEvents(kfd_ioctl_wait_events_args& args);

// queues.cpp; callers hold deviceLock().
struct RunningKernel {
  uint64_t position = 0;
  uint64_t kernarg = 0;
  uint64_t completion = 0;
  uint64_t startTicks = 0;
  bool isEndless = false;  // Otherwise it waits for a value.
};
struct Queue {
  bool sdma = false;
  bool active = true;
  uint64_t ring = 0;
  uint64_t ringBytes = 0;
  uint64_t readPointer = 0;
  uint64_t writePointer = 0;
  uint64_t position = 0;               // Packets (AQL) or bytes (SDMA) consumed.
  uint64_t limit = 0;                  // The write pointer when the doorbell last rang.
  std::vector<RunningKernel> running;  // Oldest first.
};
int createQueue(kfd_ioctl_create_queue_args& args);
int updateQueue(const kfd_ioctl_update_queue_args& args);
int destroyQueue(uint32_t id);

// aql.cpp, sdma.cpp: run the next packet; false if it has to wait.
bool stepAql(Queue& queue);
bool stepSdma(Queue& queue);
// aql.cpp: completes the kernels whose values have come; false if there is none.
bool finishKernels(Queue& queue);

// blit.cpp: carry out a dispatch if it is one of ROCr's own copy or fill kernels.
bool runIfBlitKernel(uint64_t kernelObject, uint64_t kernarg, uint32_t gridSize);

// stream_kernels.cpp: HIP's kernels that write a value and wait for one.
enum class StreamKernel : uint8_t { None, Write, Wait };
StreamKernel streamKernelAt(uint64_t kernelObject);
void writeStreamValue(uint64_t kernarg);
bool hasStreamValue(uint64_t kernarg);

// witness.cpp
void witnessDispatch(uint64_t kernelObject, uint64_t kernarg, uint32_t gridSize);

}  // namespace simkfd
