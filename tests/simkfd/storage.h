// The bytes behind a VRAM or GTT buffer, which processes can share.
//
// Storage is a slice of the render file of the process that allocated it. Another process reaches the slice
// through a descriptor of that file: a dmabuf is one, and an IPC handle says where /proc has one. The page
// before the slice describes it. Whoever uses a shared slice holds a read lock on that page, so the system
// counts the users, also when one is killed, and the last to leave gives the memory back.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

namespace simkfd {

// Callers hold deviceLock().
class Storage {
 public:
  using IpcHandle = std::array<uint32_t, 4>;
  struct Label {
    uint64_t bytes = 0;
    uint32_t gpuId = 0;
    uint32_t flags = 0;     // The driver's, from the allocation.
    uint32_t ipcFlags = 0;  // libhsakmt's, which the driver only passes on.
    IpcHandle ipcHandle{};
  };
  struct File;

  // These return null on failure.
  static std::shared_ptr<Storage> allocate(const Label& label);
  static std::shared_ptr<Storage> fromDmabuf(int dmabuf);
  static std::shared_ptr<Storage> fromIpcHandle(const IpcHandle& handle);
  static std::shared_ptr<Storage> fromMmapOffset(uint64_t offset);

  static bool isImportedOffset(uint64_t offset);
  // What this process has allocated on that GPU, and still uses.
  static uint64_t vramUsed(uint32_t gpuId);

  Storage(std::shared_ptr<File> file, uint64_t offset, const Label& label, char* view);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  // A new descriptor, or -1.
  int exportDmabuf();
  IpcHandle exportIpcHandle(uint32_t ipcFlags);

  const Label& label() const { return label_; }
  // The device's own mapping, so that it reaches memory which the host has mapped PROT_NONE.
  char* view() const { return view_; }
  // What to give mmap, with a render node. The hook of mmap turns an imported one into file() and offset().
  uint64_t mmapOffset() const { return mmapOffset_; }
  int file() const;
  uint64_t offset() const { return offset_; }

 private:
  static std::shared_ptr<Storage> create(std::shared_ptr<File> file, uint64_t offset, const Label& label);
  static std::shared_ptr<Storage> import(int descriptor, uint64_t offset);
  bool countsAsVram() const;
  void share();

  std::shared_ptr<File> file_;
  uint64_t offset_;
  uint64_t mmapOffset_;
  Label label_;
  char* view_;
  bool isShared_ = false;
};

}  // namespace simkfd
