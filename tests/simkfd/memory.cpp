// Buffer objects and the GPU's address space.
//
// VRAM and GTT buffers are slices of the render node's file. The device maps each slice for
// itself, so it reaches memory that the host has mapped PROT_NONE.
#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstring>
#include <map>

#include "simkfd.h"

namespace simkfd {
namespace {

struct Buffer {
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint32_t flags = 0;
  uint64_t fileOffset = 0;
  char* view = nullptr;

  bool vram() const { return flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM; }
  bool fileBacked() const { return vram() || (flags & KFD_IOC_ALLOC_MEM_FLAGS_GTT); }
};

struct AddressSpace {
  std::map<uint64_t, Buffer> byHandle;
  std::map<uint64_t, const Buffer*> mapped;
  std::map<uint64_t, Buffer> aliases;  // By address.
  uint64_t nextHandle = 1;
  uint64_t nextFileOffset = 4096;
  uint64_t vramUsed = 0;
};

AddressSpace& space() {
  static auto& instance = *new AddressSpace;
  return instance;
}

}  // namespace

int allocateMemory(kfd_ioctl_alloc_memory_of_gpu_args& args) {
  if (args.gpu_id != kGpuId || args.size == 0) return EINVAL;
  Buffer buffer{args.va_addr, (args.size + 4095) & ~uint64_t{4095}, args.flags};
  if (buffer.vram() && buffer.bytes > availableVram()) return ENOMEM;

  if (buffer.fileBacked()) {
    buffer.fileOffset = space().nextFileOffset;
    void* view = mmap(nullptr, buffer.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, renderFile(),
                      static_cast<off_t>(buffer.fileOffset));
    if (view == MAP_FAILED) return ENOMEM;
    buffer.view = static_cast<char*>(view);
    args.mmap_offset = buffer.fileOffset;
    space().nextFileOffset += buffer.bytes;
    if (buffer.vram()) space().vramUsed += buffer.bytes;
  } else if (args.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) {
    // Here mmap_offset is an input: the host address, which may differ from the GPU address.
    buffer.view = reinterpret_cast<char*>(args.mmap_offset);
  } else {
    args.mmap_offset = args.flags & KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP ? kMmioOffset : kDoorbellOffset;
    buffer.view = reinterpret_cast<char*>(args.va_addr);
  }
  args.handle = space().nextHandle++;
  space().byHandle[args.handle] = buffer;
  trace("alloc 0x%" PRIx64 " +0x%" PRIx64 " flags 0x%x", buffer.address, buffer.bytes, buffer.flags);
  return 0;
}

int freeMemory(uint64_t handle) {
  if (int error = setMapped(handle, false)) return error;
  const Buffer& buffer = space().byHandle[handle];
  if (buffer.fileBacked()) {
    munmap(buffer.view, buffer.bytes);
    fallocate(renderFile(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(buffer.fileOffset),
              static_cast<off_t>(buffer.bytes));
  }
  if (buffer.vram()) space().vramUsed -= buffer.bytes;
  space().byHandle.erase(handle);
  return 0;
}

int setMapped(uint64_t handle, bool mapped) {
  auto found = space().byHandle.find(handle);
  if (found == space().byHandle.end()) return EINVAL;
  const Buffer& buffer = found->second;
  if (mapped)
    space().mapped[buffer.address] = &buffer;
  else
    space().mapped.erase(buffer.address);
  return 0;
}

int mapAt(uint64_t address, uint64_t handle, uint64_t offset, uint64_t bytes) {
  auto found = space().byHandle.find(handle);
  if (found == space().byHandle.end() || offset + bytes > found->second.bytes) return EINVAL;
  space().mapped.erase(address);
  space().aliases.erase(address);
  if (bytes == 0) return 0;
  space().aliases[address] = {.address = address, .bytes = bytes, .view = found->second.view + offset};
  space().mapped[address] = &space().aliases[address];
  return 0;
}

uint64_t fileOffsetOf(uint64_t handle) { return space().byHandle.at(handle).fileOffset; }

uint64_t availableVram() { return vramBytes() - space().vramUsed; }

void* tryTranslate(uint64_t address, uint64_t bytes) {
  auto next = space().mapped.upper_bound(address);
  if (next == space().mapped.begin()) return nullptr;
  const Buffer& buffer = *std::prev(next)->second;
  uint64_t offset = address - buffer.address;
  return offset < buffer.bytes && bytes <= buffer.bytes - offset ? buffer.view + offset : nullptr;
}

void* translate(uint64_t address, uint64_t bytes) {
  if (void* view = tryTranslate(address, bytes)) return view;
  fatal("GPU page fault: %" PRIu64 " bytes at 0x%" PRIx64, bytes, address);
}

void copyBytes(uint64_t destination, uint64_t source, uint64_t bytes) {
  if (bytes) memmove(translate(destination, bytes), translate(source, bytes), bytes);
}

void fillWords(uint64_t destination, uint32_t value, uint64_t words) {
  if (words) std::fill_n(static_cast<uint32_t*>(translate(destination, words * 4)), words, value);
}

}  // namespace simkfd
