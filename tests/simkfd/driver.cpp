// The two device files and the KFD ioctl entry point.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "simkfd.h"

namespace simkfd {
namespace {

// ROCr offers virtual memory from 1.15 on, and from 1.14 on it relies on event ages.
uint32_t interfaceMinor() { return envFlag("SIMKFD_VMEM", false) ? 15 : 11; }

constexpr unsigned kMostGpus = 16;
constexpr uint64_t kNsPerSecond = 1'000'000'000;

int sparseFile(const char* name, uint64_t bytes) {
  int fd = memfd_create(name, MFD_CLOEXEC);
  if (fd < 0 || ftruncate(fd, static_cast<off_t>(bytes)) != 0)
    fatal("cannot create %s: %s", name, strerror(errno));
  return fd;
}

std::string descriptorPath(pid_t process, int fd) {
  return "/proc/" + (process == getpid() ? "self" : std::to_string(process)) + "/fd/" + std::to_string(fd);
}

uint64_t nowNs() {
  timespec now;
  static_cast<void>(clock_gettime(CLOCK_BOOTTIME, &now));
  return now.tv_sec * kNsPerSecond + now.tv_nsec;
}

void print(const char* format, va_list args) {
  char line[1024];
  static_cast<void>(vsnprintf(line, sizeof line, format, args));
  static_cast<void>(fprintf(stderr, "simkfd: %s\n", line));
}

int getApertures(kfd_ioctl_get_process_apertures_new_args& args) {
  const unsigned wanted = std::min(args.num_of_nodes, gpuCount());
  for (unsigned gpu = 0; gpu < wanted; ++gpu) {
    auto& out = reinterpret_cast<kfd_process_device_apertures*>(args.kfd_process_device_apertures_ptr)[gpu];
    out = {};
    out.gpu_id = kFirstGpuId + gpu;
    out.lds_base = 1ull << 48;
    out.lds_limit = out.lds_base + UINT32_MAX;
    out.scratch_base = 2ull << 48;
    out.scratch_limit = out.scratch_base + UINT32_MAX;
    // Covering all of user space lets libhsakmt pick addresses with plain mmap.
    out.gpuvm_base = 0x10000;
    out.gpuvm_limit = (1ull << 47) - 1;
  }
  args.num_of_nodes = wanted > 0 ? wanted : gpuCount();
  return 0;
}

int getClocks(kfd_ioctl_get_clock_counters_args& args) {
  uint64_t now = nowNs();
  args.gpu_clock_counter = now / (kNsPerSecond / kGpuClockHz);
  args.cpu_clock_counter = now;
  args.system_clock_counter = now;
  args.system_clock_freq = kNsPerSecond;
  return 0;
}

template <class Args>
int changeMapping(Args& args, bool mapped) {
  const auto* gpuIds = reinterpret_cast<const uint32_t*>(args.device_ids_array_ptr);
  for (; args.n_success < args.n_devices; ++args.n_success) {
    if (const int error = setMapped(args.handle, gpuIds[args.n_success], mapped)) return error;
  }
  return 0;
}

template <class Args>
Args& as(void* argument) {
  return *static_cast<Args*>(argument);
}

// Requests are told apart by number alone: the encoded size varies with the caller's headers.
int lockedIoctl(unsigned number, void* p) {
  std::lock_guard lock(deviceLock());
  switch (number) {
    case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU):
      return allocateMemory(as<kfd_ioctl_alloc_memory_of_gpu_args>(p));
    case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
      return freeMemory(as<kfd_ioctl_free_memory_of_gpu_args>(p).handle);
    case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
      return changeMapping(as<kfd_ioctl_map_memory_to_gpu_args>(p), true);
    case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU):
      return changeMapping(as<kfd_ioctl_unmap_memory_from_gpu_args>(p), false);
    case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY): {
      auto& args = as<kfd_ioctl_get_available_memory_args>(p);
      args.available = availableVram(args.gpu_id);
      return 0;
    }
    case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE): return createQueue(as<kfd_ioctl_create_queue_args>(p));
    case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE): return updateQueue(as<kfd_ioctl_update_queue_args>(p));
    case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE): return destroyQueue(as<kfd_ioctl_destroy_queue_args>(p).queue_id);
    case kExportDmabuf: return exportDmabuf(as<ExportDmabufArgs>(p));
    case _IOC_NR(AMDKFD_IOC_GET_DMABUF_INFO): return describeDmabuf(as<kfd_ioctl_get_dmabuf_info_args>(p));
    case _IOC_NR(AMDKFD_IOC_IMPORT_DMABUF): return importDmabuf(as<kfd_ioctl_import_dmabuf_args>(p));
    case kExportIpcHandle: return exportIpcHandle(as<ExportIpcArgs>(p));
    case kImportIpcHandle: return importIpcHandle(as<ImportIpcArgs>(p));
    default: trace("unsupported ioctl 0x%02x", number); return EINVAL;
  }
}

}  // namespace

int kfdIoctl(unsigned long request, void* p) {
  switch (_IOC_NR(request)) {
    case _IOC_NR(AMDKFD_IOC_GET_VERSION): as<kfd_ioctl_get_version_args>(p) = {1, interfaceMinor()}; return 0;
    case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
      return getApertures(as<kfd_ioctl_get_process_apertures_new_args>(p));
    case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS): return getClocks(as<kfd_ioctl_get_clock_counters_args>(p));
    case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE): {
      auto& mode = as<kfd_ioctl_set_xnack_mode_args>(p).xnack_enabled;
      if (mode > 0) return EPERM;
      mode = 0;
      return 0;
    }
    case _IOC_NR(AMDKFD_IOC_CREATE_EVENT): return createEvent(as<kfd_ioctl_create_event_args>(p));
    case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT): return destroyEvent(as<kfd_ioctl_destroy_event_args>(p).event_id);
    case _IOC_NR(AMDKFD_IOC_SET_EVENT): return setEvent(as<kfd_ioctl_set_event_args>(p).event_id);
    case _IOC_NR(AMDKFD_IOC_RESET_EVENT): return resetEvent(as<kfd_ioctl_reset_event_args>(p).event_id);
    case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS): return waitEvents(as<kfd_ioctl_wait_events_args>(p));
    // Settings that mean nothing to a device which runs no shader code.
    case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
    case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
    case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
    case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
    case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
    case _IOC_NR(AMDKFD_IOC_ALLOC_QUEUE_GWS):
    case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG): return 0;
    default: return lockedIoctl(_IOC_NR(request), p);
  }
}

int kfdFile() {
  static const int fd = sparseFile("simkfd-kfd", kKfdFileBytes);
  return fd;
}

int renderFile() {
  static const int fd = sparseFile("simkfd-render", kRenderFileBytes);
  return fd;
}

// All render nodes are one file. A descriptor's position in it is its GPU's number.
int openRenderNode(int minor) {
  const int gpu = minor - kFirstRenderMinor;
  if (gpu < 0 || gpu >= static_cast<int>(gpuCount())) {
    errno = ENOENT;
    return -1;
  }
  if (gpu == 0) return fcntl(renderFile(), F_DUPFD_CLOEXEC, 3);
  const int fd = reopenRenderFile(getpid(), renderFile());
  if (fd >= 0) lseek(fd, gpu, SEEK_SET);
  return fd;
}

unsigned gpuOfRenderNode(int fd) { return static_cast<unsigned>(lseek(fd, 0, SEEK_CUR)); }

bool isRenderFile(pid_t process, int fd) {
  constexpr std::string_view kName = "/memfd:simkfd-render";
  char target[kName.size()];
  return readlink(descriptorPath(process, fd).c_str(), target, sizeof target) == sizeof target &&
         kName == std::string_view(target, sizeof target);
}

int reopenRenderFile(pid_t process, int fd) {
  return isRenderFile(process, fd) ? open(descriptorPath(process, fd).c_str(), O_RDWR | O_CLOEXEC) : -1;
}

unsigned gpuCount() {
  static const uint64_t count = envNumber("SIMKFD_GPUS", 1);
  if (count == 0 || count > kMostGpus) fatal("SIMKFD_GPUS must be a number from 1 to %u", kMostGpus);
  return count;
}

std::optional<unsigned> gpuWithId(uint32_t id) {
  const unsigned gpu = id - kFirstGpuId;
  return gpu < gpuCount() ? std::optional(gpu) : std::nullopt;
}

// Comparing inodes spares us from following close() and dup().
bool isKfd(int fd) {
  struct stat given, ours;
  return fstat(fd, &given) == 0 && fstat(kfdFile(), &ours) == 0 && given.st_dev == ours.st_dev &&
         given.st_ino == ours.st_ino;
}

uint64_t gpuTicks() { return nowNs() / (kNsPerSecond / kGpuClockHz); }

// Driver state is never destroyed: runtimes call in from their own exit handlers.
std::mutex& deviceLock() {
  static auto& lock = *new std::mutex;
  return lock;
}

uint64_t envNumber(const char* name, uint64_t fallback) {
  const char* value = getenv(name);
  return value && *value ? strtoull(value, nullptr, 10) : fallback;
}

bool envFlag(const char* name, bool fallback) { return envNumber(name, fallback) != 0; }

uint64_t vramBytes() {
  static const uint64_t bytes = envNumber("SIMKFD_VRAM_GIB", 8) << 30;
  return bytes;
}

void trace(const char* format, ...) {
  static const bool enabled = envFlag("SIMKFD_TRACE", false);
  if (!enabled) return;
  va_list args;
  va_start(args, format);
  print(format, args);
  va_end(args);
}

void fatal(const char* format, ...) {
  va_list args;
  va_start(args, format);
  print(format, args);
  va_end(args);
  abort();
}

}  // namespace simkfd
