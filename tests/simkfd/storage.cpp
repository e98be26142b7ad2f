#include "storage.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <map>

#include "simkfd.h"

namespace simkfd {

// One open file description for each render file, because locks belong to descriptions.
struct Storage::File {
  File(int fd, ino_t inode) : fd(fd), inode(inode) {}
  ~File() { close(fd); }

  int fd;
  ino_t inode;
  std::map<uint64_t, std::weak_ptr<Storage>> slices;  // By offset.
};

namespace {

struct Slices {
  std::shared_ptr<Storage::File> own;
  std::map<ino_t, std::weak_ptr<Storage::File>> files;
  std::map<uint64_t, std::weak_ptr<Storage>> imported;  // By the offset for mmap.
  std::map<uint32_t, uint64_t> vramByGpu;
  uint64_t nextOffset = 0;
  uint64_t nextImportedOffset = kRenderFileBytes;
};

ino_t inodeOf(int fd) {
  struct stat status{};
  fstat(fd, &status);
  return status.st_ino;
}

Slices& slices() {
  static auto& instance = *[] {
    auto* made = new Slices;
    made->own = std::make_shared<Storage::File>(renderFile(), inodeOf(renderFile()));
    made->files[made->own->inode] = made->own;
    return made;
  }();
  return instance;
}

off_t labelAt(uint64_t offset) { return static_cast<off_t>(offset - kPageBytes); }

bool lockLabel(int fd, uint64_t offset, short type) {
  struct flock range{};
  range.l_type = type;
  range.l_start = labelAt(offset);
  range.l_len = kPageBytes;
  int result = 0;
  do {
    result = fcntl(fd, type == F_RDLCK ? F_OFD_SETLKW : F_OFD_SETLK, &range);
  } while (result != 0 && errno == EINTR);
  return result == 0;
}

// A slice that was never shared, or has been given back, has a label of zeroes.
Storage::Label readLabel(int fd, uint64_t offset) {
  Storage::Label label;
  return pread(fd, &label, sizeof label, labelAt(offset)) == sizeof label ? label : Storage::Label{};
}

}  // namespace

Storage::Storage(std::shared_ptr<File> file, uint64_t offset, const Label& label, char* view)
    : file_(std::move(file)), offset_(offset), mmapOffset_(offset), label_(label), view_(view) {
  if (countsAsVram()) slices().vramByGpu[label_.gpuId] += label_.bytes;
}

Storage::~Storage() {
  munmap(view_, label_.bytes);
  if (isShared_) lockLabel(file(), offset_, F_UNLCK);
  if (!isShared_ || lockLabel(file(), offset_, F_WRLCK)) {
    fallocate(file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, labelAt(offset_),
              static_cast<off_t>(kPageBytes + label_.bytes));
    if (isShared_) lockLabel(file(), offset_, F_UNLCK);
  }
  if (countsAsVram()) slices().vramByGpu[label_.gpuId] -= label_.bytes;
  file_->slices.erase(offset_);
  slices().imported.erase(mmapOffset_);
}

std::shared_ptr<Storage> Storage::create(std::shared_ptr<File> file, uint64_t offset, const Label& label) {
  void* view =
      mmap(nullptr, label.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, static_cast<off_t>(offset));
  if (view == MAP_FAILED) return nullptr;
  auto storage = std::make_shared<Storage>(std::move(file), offset, label, static_cast<char*>(view));
  storage->file_->slices[offset] = storage;
  return storage;
}

std::shared_ptr<Storage> Storage::allocate(const Label& label) {
  const uint64_t offset = slices().nextOffset + kPageBytes;
  auto storage = create(slices().own, offset, label);
  if (storage) slices().nextOffset = offset + label.bytes;
  return storage;
}

std::shared_ptr<Storage> Storage::import(int descriptor, uint64_t offset) {
  if (offset == 0 || offset % kPageBytes != 0 || offset >= kRenderFileBytes) return nullptr;
  const ino_t inode = inodeOf(descriptor);
  std::shared_ptr<File> file = slices().files[inode].lock();
  if (!file) {
    const int fd = reopenRenderFile(getpid(), descriptor);
    if (fd < 0) return nullptr;
    slices().files[inode] = file = std::make_shared<File>(fd, inode);
  }
  if (const auto known = file->slices.find(offset); known != file->slices.end()) return known->second.lock();

  lockLabel(file->fd, offset, F_RDLCK);
  const Label label = readLabel(file->fd, offset);
  auto storage = label.bytes != 0 ? create(file, offset, label) : nullptr;
  if (!storage) {
    lockLabel(file->fd, offset, F_UNLCK);
    return nullptr;
  }
  storage->isShared_ = true;
  if (file != slices().own) {
    storage->mmapOffset_ = slices().nextImportedOffset;
    slices().nextImportedOffset += label.bytes;
    slices().imported[storage->mmapOffset_] = storage;
  }
  return storage;
}

// A dmabuf's position in the file is its slice's offset.
std::shared_ptr<Storage> Storage::fromDmabuf(int dmabuf) {
  return isRenderFile(getpid(), dmabuf) ? import(dmabuf, lseek(dmabuf, 0, SEEK_CUR)) : nullptr;
}

int Storage::exportDmabuf() {
  share();
  const int fd = reopenRenderFile(getpid(), file());
  if (fd < 0) return -1;
  lockLabel(fd, offset_, F_RDLCK);
  lseek(fd, static_cast<off_t>(offset_), SEEK_SET);
  return fd;
}

// An IPC handle is a process id, that process's descriptor for the file, and the slice's offset.
std::shared_ptr<Storage> Storage::fromIpcHandle(const IpcHandle& handle) {
  const int fd = reopenRenderFile(static_cast<pid_t>(handle[0]), static_cast<int>(handle[1]));
  if (fd < 0) return nullptr;
  const uint64_t offset = handle[2] | uint64_t{handle[3]} << 32;
  // The label is checked first, because a wrong offset would make one of somebody's data.
  auto storage = readLabel(fd, offset).ipcHandle == handle ? import(fd, offset) : nullptr;
  close(fd);
  return storage;
}

Storage::IpcHandle Storage::exportIpcHandle(uint32_t ipcFlags) {
  if (label_.ipcHandle == IpcHandle{}) {
    label_.ipcFlags = ipcFlags;
    label_.ipcHandle = {static_cast<uint32_t>(getpid()), static_cast<uint32_t>(file()),
                        static_cast<uint32_t>(offset_), static_cast<uint32_t>(offset_ >> 32)};
  }
  share();
  return label_.ipcHandle;
}

void Storage::share() {
  isShared_ = true;
  // Another process may have given the slice its IPC handle since.
  if (label_.ipcHandle == IpcHandle{} && readLabel(file(), offset_).bytes != 0) return;
  if (!lockLabel(file(), offset_, F_RDLCK) ||
      pwrite(file(), &label_, sizeof label_, labelAt(offset_)) != sizeof label_)
    fatal("cannot share a buffer");
}

std::shared_ptr<Storage> Storage::fromMmapOffset(uint64_t offset) {
  const auto next = slices().imported.upper_bound(offset);
  auto storage = next != slices().imported.begin() ? std::prev(next)->second.lock() : nullptr;
  return storage && offset - storage->mmapOffset_ < storage->label_.bytes ? storage : nullptr;
}

bool Storage::isImportedOffset(uint64_t offset) { return offset >= kRenderFileBytes; }

uint64_t Storage::vramUsed(uint32_t gpuId) { return slices().vramByGpu[gpuId]; }

int Storage::file() const { return file_->fd; }

bool Storage::countsAsVram() const {
  return file_ == slices().own && (label_.flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) != 0;
}

}  // namespace simkfd
