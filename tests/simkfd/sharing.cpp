// The ioctls that share a buffer: as a dmabuf, or through an IPC handle. Only the driver that AMD packages
// has IPC handles. ROCr 5 needs them, and ROCr 6 uses them unless HSA_ENABLE_IPC_MODE_LEGACY is 0.
#include <cerrno>

#include "simkfd.h"

namespace simkfd {

// Pages that the program brought itself have no storage, and the real driver does not export them either.
int exportDmabuf(ExportDmabufArgs& args) {
  const auto storage = storageOf(args.handle);
  if (!storage) return EPERM;
  args.descriptor = storage->exportDmabuf();
  return args.descriptor >= 0 ? 0 : EMFILE;
}

int describeDmabuf(kfd_ioctl_get_dmabuf_info_args& args) {
  constexpr uint32_t kReportedFlags =
      KFD_IOC_ALLOC_MEM_FLAGS_VRAM | KFD_IOC_ALLOC_MEM_FLAGS_GTT | KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC;
  const auto storage = Storage::fromDmabuf(static_cast<int>(args.dmabuf_fd));
  if (!storage) return EINVAL;
  args.size = storage->label().bytes;
  args.gpu_id = storage->label().gpuId;
  args.flags = storage->label().flags & kReportedFlags;
  args.metadata_size = 0;
  return 0;
}

int importDmabuf(kfd_ioctl_import_dmabuf_args& args) {
  const auto storage = Storage::fromDmabuf(static_cast<int>(args.dmabuf_fd));
  if (!storage || !gpuWithId(args.gpu_id)) return EINVAL;
  args.handle = importMemory(args.va_addr, storage);
  return 0;
}

int exportIpcHandle(ExportIpcArgs& args) {
  if (!gpuWithId(args.gpuId)) return EINVAL;
  const auto storage = storageOf(args.handle);
  if (!storage) return EPERM;
  args.shareHandle = storage->exportIpcHandle(args.flags);
  return 0;
}

int importIpcHandle(ImportIpcArgs& args) {
  const auto storage = Storage::fromIpcHandle(args.shareHandle);
  if (!storage || !gpuWithId(args.gpuId)) return EINVAL;
  args.handle = importMemory(args.address, storage);
  args.mmapOffset = storage->mmapOffset();
  args.flags = storage->label().ipcFlags;
  return 0;
}

}  // namespace simkfd
