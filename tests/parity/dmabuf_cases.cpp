// Memory that two processes share through a descriptor: an allocation's dmabuf, or virtual memory's handle.
#include "tests/parity/job_objects.h"

namespace parity {
namespace {

constexpr uint64_t kPlainSharing = 0;

// -1 if it fails.
int exportDmabuf(const void* data, size_t size) {
  int descriptor = -1;
  uint64_t offset = 1;
  NOTE(call("hsa_amd_portable_export_dmabuf", data, size, &descriptor, &offset));
  if (descriptor >= 0) NOTE(offset);
  return descriptor;
}

void closeDmabuf(int descriptor) { NOTE(call("hsa_amd_portable_close_dmabuf", descriptor)); }

// Null if it fails.
char* mapDmabuf(int descriptor, hsa_agent_t agent) {
  size_t size = 0;
  void* data = nullptr;
  NOTE(hsa_amd_interop_map_buffer(1, &agent, descriptor, 0, &size, &data, nullptr, nullptr));
  NOTE(size);
  return static_cast<char*>(data);
}

PARITY_JOB_CASE_63(dmabuf, is_shared_both_ways) {
  const Buffer buffer(gpuMemory(), kWholeBlock);
  writeThrough(gpu, buffer.data, 1);
  const int descriptor = exportDmabuf(buffer.data, buffer.size);
  inPeer(
      [] {
        char* data = mapDmabuf(passedDescriptor(), firstGpu());
        closeDmabuf(passedDescriptor());
        noteSharedPointer(data);
        noteThrough(firstGpu(), data);
        writeThrough(firstGpu(), data + kPage, 2);
        NOTE(hsa_amd_interop_unmap_buffer(data));
      },
      descriptor);
  closeDmabuf(descriptor);
  noteThrough(gpu, buffer.data + kPage);
}

PARITY_JOB_CASE_63(dmabuf, of_a_part_is_the_whole_allocation) {
  const Buffer buffer(gpuMemory(), kWholeBlock);
  writeThrough(gpu, buffer.data + 3 * kPage, 3);
  const int descriptor = exportDmabuf(buffer.data + 3 * kPage, kPage);
  char* data = mapDmabuf(descriptor, gpu);
  noteThrough(gpu, data + 3 * kPage);
  NOTE(hsa_amd_interop_unmap_buffer(data));
  closeDmabuf(descriptor);
}

PARITY_JOB_CASE_63(dmabuf, keeps_freed_memory) {
  int descriptor = -1;
  {
    const Buffer buffer(gpuMemory(), kWholeBlock);
    writeThrough(gpu, buffer.data, 4);
    descriptor = exportDmabuf(buffer.data, buffer.size);
  }
  inPeer(
      [] {
        char* data = mapDmabuf(passedDescriptor(), gpu);
        noteThrough(gpu, data);
        NOTE(hsa_amd_interop_unmap_buffer(data));
        closeDmabuf(passedDescriptor());
      },
      descriptor);
  closeDmabuf(descriptor);
}

PARITY_JOB_CASE_63(dmabuf, export_with_bad_arguments) {
  const Buffer buffer(gpuMemory(), kWholeBlock);
  int descriptor = -1;
  uint64_t offset = 0;
  NOTE(call("hsa_amd_portable_export_dmabuf", buffer.data, kPage, nullptr, &offset));
  NOTE(call("hsa_amd_portable_export_dmabuf", buffer.data, kPage, &descriptor, nullptr));
  exportDmabuf(nullptr, kPage);
  exportDmabuf(buffer.data, 0);
  exportDmabuf(buffer.data + kPage, kWholeBlock);
  exportDmabuf(Pages().data, kPage);
  exportDmabuf(Buffer(hostMemory()).data, kPage);
  closeDmabuf(-1);
}

PARITY_JOB_CASE(dmabuf, map_with_bad_arguments) {
  const int other = ::open("/dev/null", O_RDWR);
  size_t size = 0;
  void* data = nullptr;
  NOTE(hsa_amd_interop_map_buffer(0, &gpu, other, 0, &size, &data, nullptr, nullptr));
  NOTE(hsa_amd_interop_map_buffer(1, nullptr, other, 0, &size, &data, nullptr, nullptr));
  NOTE(hsa_amd_interop_map_buffer(1, &gpu, other, 0, nullptr, &data, nullptr, nullptr));
  NOTE(hsa_amd_interop_map_buffer(1, &gpu, other, 0, &size, nullptr, nullptr, nullptr));
  mapDmabuf(other, {0});
  mapDmabuf(other, gpu);
  mapDmabuf(-1, gpu);
  NOTE(hsa_amd_interop_unmap_buffer(nullptr));
  ::close(other);
}

// Virtual memory at addresses of its own, for one GPU.
struct MappedHandle : NonCopyable {
  MappedHandle(uint64_t memory, hsa_agent_t agent) {
    const struct {
      uint32_t permission;
      hsa_agent_t agent;
    } grant{HSA_ACCESS_PERMISSION_RW, agent};
    OK(call("hsa_amd_vmem_address_reserve", &data, kWholeBlock, nullptr, kPlainSharing));
    NOTE(call("hsa_amd_vmem_map", data, kWholeBlock, size_t{0}, memory, kPlainSharing));
    NOTE(call("hsa_amd_vmem_set_access", data, kWholeBlock, &grant, size_t{1}));
  }
  ~MappedHandle() {
    NOTE(call("hsa_amd_vmem_unmap", data, kWholeBlock));
    OK(call("hsa_amd_vmem_address_free", data, kWholeBlock));
  }

  char* data = nullptr;
};

uint64_t createShareable() {
  uint64_t memory = 0;
  OK(call("hsa_amd_vmem_handle_create", gpuMemory(), kWholeBlock, uint32_t{0}, kPlainSharing, &memory));
  return memory;
}

int exportShareable(uint64_t memory) {
  int descriptor = -1;
  NOTE(call("hsa_amd_vmem_export_shareable_handle", &descriptor, memory, kPlainSharing));
  return descriptor;
}

uint64_t importShareable(int descriptor) {
  uint64_t memory = 0;
  NOTE(call("hsa_amd_vmem_import_shareable_handle", descriptor, &memory));
  return memory;
}

void releaseShareable(uint64_t memory) { NOTE(call("hsa_amd_vmem_handle_release", memory)); }

PARITY_JOB_CASE_63(shareable, is_shared_both_ways) {
  const uint64_t memory = createShareable();
  {
    const MappedHandle mapped(memory, gpu);
    writeThrough(gpu, mapped.data, 1);
    const int descriptor = exportShareable(memory);
    inPeer(
        [] {
          const uint64_t imported = importShareable(passedDescriptor());
          ::close(passedDescriptor());
          {
            const MappedHandle other(imported, firstGpu());
            noteThrough(firstGpu(), other.data);
            writeThrough(firstGpu(), other.data + kPage, 2);
          }
          releaseShareable(imported);
        },
        descriptor);
    ::close(descriptor);
    noteThrough(gpu, mapped.data + kPage);
  }
  releaseShareable(memory);
}

PARITY_JOB_CASE_63(shareable, the_host_reaches_imported_memory) {
  const uint64_t memory = createShareable();
  const int descriptor = exportShareable(memory);
  inPeer(
      [] {
        const uint64_t imported = importShareable(passedDescriptor());
        std::memset(MappedHandle(imported, cpu).data, 3, kPage);
        releaseShareable(imported);
        ::close(passedDescriptor());
      },
      descriptor);
  noteThrough(gpu, MappedHandle(memory, gpu).data);
  ::close(descriptor);
  releaseShareable(memory);
}

PARITY_JOB_CASE_63(shareable, a_descriptor_keeps_released_memory) {
  const uint64_t memory = createShareable();
  writeThrough(gpu, MappedHandle(memory, gpu).data, 4);
  const int descriptor = exportShareable(memory);
  releaseShareable(memory);
  const uint64_t imported = importShareable(descriptor);
  ::close(descriptor);
  noteThrough(gpu, MappedHandle(imported, gpu).data);
  releaseShareable(imported);
}

PARITY_JOB_CASE_63(shareable, import_twice) {
  const uint64_t memory = createShareable();
  const int descriptor = exportShareable(memory);
  const uint64_t first = importShareable(descriptor);
  const uint64_t second = importShareable(descriptor);
  NOTE(first == memory || first == second);
  for (const uint64_t handle : {first, second, memory}) releaseShareable(handle);
  ::close(descriptor);
}

PARITY_JOB_CASE_63(shareable, with_bad_arguments) {
  const uint64_t memory = createShareable();
  NOTE(call("hsa_amd_vmem_export_shareable_handle", nullptr, memory, kPlainSharing));
  NOTE(exportShareable(strayHandle()));
  const int descriptor = exportShareable(memory);
  NOTE(call("hsa_amd_vmem_import_shareable_handle", descriptor, nullptr));
  ::close(descriptor);
  const int other = ::open("/dev/null", O_RDWR);
  importShareable(other);
  importShareable(-1);
  ::close(other);
  releaseShareable(memory);
}

}  // namespace
}  // namespace parity
