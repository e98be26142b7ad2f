// simkfd: an in-process stand-in for the amdkfd kernel driver and its gfx90a GPUs.
#pragma once

#include <linux/kfd_ioctl.h>
#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage.h"

namespace simkfd {

// GPUs are counted from 0. The driver's ids and the render nodes' minor numbers count up from these.
constexpr uint32_t kFirstGpuId = 0x5151;
constexpr int kFirstRenderMinor = 128;
constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kRenderFileBytes = 1ull << 56;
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
// A descriptor for that GPU's render node, or -1.
int openRenderNode(int minor);
unsigned gpuOfRenderNode(int fd);
bool isRenderFile(pid_t process, int fd);
// A new open file description for a process's descriptor, or -1 if that is no render file.
int reopenRenderFile(pid_t process, int fd);
unsigned gpuCount();
std::optional<unsigned> gpuWithId(uint32_t id);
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
// Returns the handle of a new buffer for that storage.
uint64_t importMemory(uint64_t address, const std::shared_ptr<Storage>& storage);
std::shared_ptr<Storage> storageOf(uint64_t handle);
int setMapped(uint64_t handle, uint32_t gpuId, bool mapped);
// Maps part of a buffer that has no address of its own.
int mapAt(unsigned gpu, uint64_t address, const std::shared_ptr<Storage>& storage, uint64_t offset,
          uint64_t bytes);
void unmapAt(unsigned gpu, uint64_t address);
uint64_t availableVram(uint32_t gpuId);
// Chooses the GPU through whose mappings the functions below see memory.
void useAddressSpace(unsigned gpu);
// The device's view of [address, address + bytes), or null if it is not mapped.
void* tryTranslate(uint64_t address, uint64_t bytes);
// The device's view from the address to the end of its buffer. Empty if it is not mapped.
std::span<uint8_t> viewFrom(uint64_t address);
// The reverse, or 0.
uint64_t addressOfView(const void* view);
// Like tryTranslate(), but an unmapped range ends the process, as a GPU page fault would.
void* translate(uint64_t address, uint64_t bytes);
void copyBytes(uint64_t destination, uint64_t source, uint64_t bytes);
void fillWords(uint64_t destination, uint32_t value, uint64_t words);

template <class T>
T* at(uint64_t address) {
  return static_cast<T*>(translate(address, sizeof(T)));
}

// sharing.cpp; callers hold deviceLock(). Debian's headers lack these three requests.
constexpr unsigned kExportDmabuf = 0x24;
struct ExportDmabufArgs {
  uint64_t handle;
  uint32_t flags;
  int32_t descriptor;
};
constexpr unsigned kImportIpcHandle = 0x80;
struct ImportIpcArgs {
  uint64_t handle;
  uint64_t address;
  uint64_t mmapOffset;
  Storage::IpcHandle shareHandle;
  uint32_t gpuId;
  uint32_t flags;
};
constexpr unsigned kExportIpcHandle = 0x81;
struct ExportIpcArgs {
  uint64_t handle;
  Storage::IpcHandle shareHandle;
  uint32_t gpuId;
  uint32_t flags;
};
int exportDmabuf(ExportDmabufArgs& args);
int describeDmabuf(kfd_ioctl_get_dmabuf_info_args& args);
int importDmabuf(kfd_ioctl_import_dmabuf_args& args);
int exportIpcHandle(ExportIpcArgs& args);
int importIpcHandle(ImportIpcArgs& args);

// events.cpp
int createEvent(kfd_ioctl_create_event_args& args);
int destroyEvent(uint32_t id);
int setEvent(uint32_t id);
int resetEvent(uint32_t id);
int waitEvents(kfd_ioctl_wait_events_args& args);
// Sets the process's memory events, through which ROCr learns of a page fault.
void reportPageFault(unsigned gpu, uint64_t address);

// code_objects.cpp; callers hold deviceLock(). ROCr flushes the instruction cache whenever it loads code,
// which may take the place of other code.
void forgetLoadedCode();

// kernels.cpp; callers hold deviceLock().
enum class KernelState : uint8_t { Done, Waiting, Endless };
struct PageFault {
  uint64_t address;
};
// Does a launch's work, and is called again while that is Waiting. Throws PageFault.
using KernelBody = std::function<KernelState()>;
// Empty for a kernel that does nothing.
KernelBody bodyOf(const void* packet, unsigned gpu);
// Not on the device's thread, for which the holder of the loader's lock may be waiting.
void loadHostKernels();

// queues.cpp; callers hold deviceLock().
struct RunningKernel {
  uint64_t position = 0;
  uint64_t completion = 0;
  uint64_t startTicks = 0;
  KernelBody body;  // Empty if it never ends.
};
struct Queue {
  unsigned gpu = 0;
  bool sdma = false;
  bool active = true;
  bool hasFaulted = false;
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
// aql.cpp: lets the waiting kernels go on; false if none of them ends.
bool finishKernels(Queue& queue);

// blit.cpp: carry out a dispatch if it is one of ROCr's own copy or fill kernels.
bool runIfBlitKernel(uint64_t kernelObject, uint64_t kernarg, uint32_t gridSize);

// stream_kernels.cpp: HIP's kernels that write a value and wait for one.
void writeStreamValue(uint64_t kernarg);
bool hasStreamValue(uint64_t kernarg);

// witness.cpp
void witnessDispatch(uint64_t kernelObject, uint64_t kernarg, uint32_t gridSize);

}  // namespace simkfd
