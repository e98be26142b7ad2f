// Buffer objects, and each GPU's address space.
#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstring>
#include <map>

#include "simkfd.h"

namespace simkfd {
namespace {

struct Buffer {
  uint64_t handle = 0;  // 0 for what mapAt() has mapped.
  uint64_t address = 0;
  uint64_t bytes = 0;
  char* view = nullptr;
  std::shared_ptr<Storage> storage;  // Only VRAM and GTT buffers have any.
};

using AddressSpace = std::map<uint64_t, Buffer>;

struct Memory {
  std::map<uint64_t, Buffer> byHandle;
  std::vector<AddressSpace> spaces{gpuCount()};
  unsigned activeGpu = 0;
  uint64_t nextHandle = 1;
};

Memory& memory() {
  static auto& instance = *new Memory;
  return instance;
}

uint64_t addBuffer(Buffer buffer) {
  const uint64_t handle = buffer.handle = memory().nextHandle++;
  memory().byHandle[handle] = std::move(buffer);
  return handle;
}

void unmap(AddressSpace& space, const Buffer& buffer) {
  const auto found = space.find(buffer.address);
  if (found != space.end() && found->second.handle == buffer.handle) space.erase(found);
}

}  // namespace

int allocateMemory(kfd_ioctl_alloc_memory_of_gpu_args& args) {
  if (!gpuWithId(args.gpu_id) || args.size == 0) return EINVAL;
  Buffer buffer;
  buffer.address = args.va_addr;
  buffer.bytes = (args.size + kPageBytes - 1) & ~(kPageBytes - 1);
  const bool isVram = args.flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM;
  if (isVram && buffer.bytes > availableVram(args.gpu_id)) return ENOMEM;

  if (isVram || (args.flags & KFD_IOC_ALLOC_MEM_FLAGS_GTT)) {
    buffer.storage = Storage::allocate({.bytes = buffer.bytes, .gpuId = args.gpu_id, .flags = args.flags});
    if (!buffer.storage) return ENOMEM;
    buffer.view = buffer.storage->view();
    args.mmap_offset = buffer.storage->mmapOffset();
  } else if (args.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) {
    // Here mmap_offset is an input: the host address, which may differ from the GPU address.
    buffer.view = reinterpret_cast<char*>(args.mmap_offset);
  } else {
    args.mmap_offset = args.flags & KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP ? kMmioOffset : kDoorbellOffset;
    buffer.view = reinterpret_cast<char*>(args.va_addr);
  }
  trace("alloc 0x%" PRIx64 " +0x%" PRIx64 " flags 0x%x", buffer.address, buffer.bytes, args.flags);
  args.handle = addBuffer(std::move(buffer));
  return 0;
}

uint64_t importMemory(uint64_t address, const std::shared_ptr<Storage>& storage) {
  trace("import 0x%" PRIx64 " +0x%" PRIx64, address, storage->label().bytes);
  return addBuffer(
      {.address = address, .bytes = storage->label().bytes, .view = storage->view(), .storage = storage});
}

int freeMemory(uint64_t handle) {
  const auto found = memory().byHandle.find(handle);
  if (found == memory().byHandle.end()) return EINVAL;
  for (AddressSpace& space : memory().spaces) unmap(space, found->second);
  memory().byHandle.erase(found);
  return 0;
}

int setMapped(uint64_t handle, uint32_t gpuId, bool mapped) {
  const auto found = memory().byHandle.find(handle);
  const std::optional<unsigned> gpu = gpuWithId(gpuId);
  if (found == memory().byHandle.end() || !gpu) return EINVAL;
  if (mapped)
    memory().spaces[*gpu][found->second.address] = found->second;
  else
    unmap(memory().spaces[*gpu], found->second);
  return 0;
}

int mapAt(unsigned gpu, uint64_t address, const std::shared_ptr<Storage>& storage, uint64_t offset,
          uint64_t bytes) {
  if (offset + bytes > storage->label().bytes) return EINVAL;
  memory().spaces[gpu][address] = {
      .address = address, .bytes = bytes, .view = storage->view() + offset, .storage = storage};
  return 0;
}

void unmapAt(unsigned gpu, uint64_t address) { memory().spaces[gpu].erase(address); }

std::shared_ptr<Storage> storageOf(uint64_t handle) {
  const auto found = memory().byHandle.find(handle);
  return found != memory().byHandle.end() ? found->second.storage : nullptr;
}

uint64_t availableVram(uint32_t gpuId) {
  return vramBytes() - std::min(vramBytes(), Storage::vramUsed(gpuId));
}

void useAddressSpace(unsigned gpu) { memory().activeGpu = gpu; }

void* tryTranslate(uint64_t address, uint64_t bytes) {
  const std::span view = viewFrom(address);
  return bytes <= view.size() ? view.data() : nullptr;
}

std::span<uint8_t> viewFrom(uint64_t address) {
  const AddressSpace& space = memory().spaces[memory().activeGpu];
  const auto next = space.upper_bound(address);
  if (next == space.begin()) return {};
  const Buffer& buffer = std::prev(next)->second;
  const uint64_t offset = address - buffer.address;
  if (offset >= buffer.bytes) return {};
  return {reinterpret_cast<uint8_t*>(buffer.view) + offset, buffer.bytes - offset};
}

uint64_t addressOfView(const void* view) {
  for (const auto& [address, buffer] : memory().spaces[memory().activeGpu]) {
    const uint64_t offset = reinterpret_cast<uint64_t>(view) - reinterpret_cast<uint64_t>(buffer.view);
    if (offset < buffer.bytes) return address + offset;
  }
  return 0;
}

void* translate(uint64_t address, uint64_t bytes) {
  if (void* view = tryTranslate(address, bytes)) return view;
  fatal("GPU page fault: %" PRIu64 " bytes at 0x%" PRIx64 " on GPU %u", bytes, address, memory().activeGpu);
}

void copyBytes(uint64_t destination, uint64_t source, uint64_t bytes) {
  if (bytes) memmove(translate(destination, bytes), translate(source, bytes), bytes);
}

void fillWords(uint64_t destination, uint32_t value, uint64_t words) {
  if (words) std::fill_n(static_cast<uint32_t*>(translate(destination, words * 4)), words, value);
}

}  // namespace simkfd
