// Memory that several processes have. The driver keeps such a buffer for as long as any process refers to it,
// and a reference costs no descriptor.
//
// Here all the buffers of a command are slices of one sparse file in memory, which its supervisor holds:
//
//   bytes used so far | a buffer's pages | its description | the next buffer's pages | ...
//
// A reference is a read lock on the slice. The lock belongs to an open file description, which a mapping
// keeps alive when its descriptor is closed, so the kernel counts the references however their processes end.
// No lock is ever waited for. A slice is never used again, so a stale handle finds nothing.
#pragma once

#include <memory>
#include <string>

#include "os/file.h"

namespace hsareplay::mock {

inline constexpr Word kPageBytes = 4096;
constexpr Word roundUpToPage(Word size) { return (size + kPageBytes - 1) & ~(kPageBytes - 1); }

// The bytes of an hsa_amd_ipc_memory_t or an hsa_amd_ipc_signal_t.
using IpcHandle = std::array<Word, 4>;

// One reference. Failures throw Error.
class SharedBuffer {
 public:
  // What an importer has to know. Handles differ between processes, so it has none.
  struct Description {
    Word size = 0;  // In whole pages.
    Word ownerNode = 0;
    Word poolFlags = 0;
    Word handleType = 0;  // Of virtual memory.
    bool fineGrained = false;
    bool isSignal = false;
  };

  SharedBuffer(const SharedBuffer&) = delete;
  SharedBuffer& operator=(const SharedBuffer&) = delete;
  ~SharedBuffer();

  const Description& description() const { return trailer_.description; }
  Word start() const { return toWord(mapping_.start()); }
  // Equal in all processes, and never 0.
  Word key() const;
  IpcHandle handle() const;

  // Has the range show a part of the buffer, in place of whatever was there.
  void mapOver(Word address, Word size, Word offset = 0) const;
  // Takes the bytes of private memory of the buffer's size, and then maps the buffer over that memory.
  void replace(Word address) const;
  // A dmabuf: a descriptor that is a reference too, in whichever process it is sent to.
  File openDescriptor() const;

 private:
  friend class SharedBuffers;

  struct Trailer {
    Word mark = 0;
    Word holder = 0;       // The process and the descriptor through which the file can be opened.
    Word namedHolder = 0;  // The same for handles, or 0 if they must be the same in every run.
    Description description;
  };

  SharedBuffer(const File& file, Word place, const Trailer& trailer);

  Word place_;  // Of the trailer in the file.
  Trailer trailer_;
  Mapping mapping_;
};

class SharedBuffers {
 public:
  // Without this call, the process holds a file of its own, and its handles end with it.
  void useFileOfCommand(const std::string& path, bool isSeeded);

  std::shared_ptr<SharedBuffer> create(const SharedBuffer::Description& description);
  // Both are null unless the argument names a buffer to which something still refers.
  std::shared_ptr<SharedBuffer> attach(const IpcHandle& handle) const;
  static std::shared_ptr<SharedBuffer> import(int descriptor);

 private:
  static std::shared_ptr<SharedBuffer> referTo(const File& file, Word place);

  Word holder_ = 0;
  bool isSeeded_ = false;
  bool hasSwept_ = false;
  File ownFile_;
};

}  // namespace hsareplay::mock
