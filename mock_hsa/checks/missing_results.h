// The one note that tells a user why a program's results are wrong on the mock.
//
// A kernel that is not executed marks the GPU memory that it could have written. A copy or a fill carries the
// marks along with the bytes, and the note comes when marked bytes reach the host. The host reads its own
// memory without a call, so for that the note comes when the kernel ends.
#pragma once

#include "mock_hsa/checks/hip_observer.h"
#include "mock_hsa/checks/kernel_pointers.h"

namespace hsareplay::mock {

struct Runtime;

class MissingResults {
 public:
  // `isPrinted` is shared by the processes of a command. It is null where no note is wanted, as in `explore`.
  // The marks are kept there too: HIP picks a queue by its address, so a seed needs the same heap in every
  // command.
  explicit MissingResults(std::atomic<bool>* isPrinted) : isPrinted_(isPrinted) {}

  // These need the runtime lock. The addresses are the host's.
  void begin(const Runtime& runtime);
  void afterSuccess(const Function& function, const Args& args);
  void skipKernel(const AqlPacket& dispatch, const Span& span);
  void copy(const Rows& to, const Rows& from, const Extent& extent);
  void fill(const Rows& to, const Extent& extent);

  // This does not. With a large BAR, HIP makes small copies with the CPU, and no HSA call shows them.
  void follow(const HipCall& call);

 private:
  struct Kernel {
    std::string name;
    bool isHips = false;
    std::vector<bool> isConst{};  // By argument. Empty if that is not known.
  };
  struct Mark {
    Word end;
    const Kernel* kernel;
  };

  const Kernel& kernelOf(const Symbol& symbol);
  // 0 for an address that is not in a GPU's memory.
  Word endOfDeviceMemory(Word address) const;
  const Kernel* markIn(Word start, Word size) const;
  void setMark(Word start, Word size, const Kernel* kernel);
  void say(const char* what, const Kernel& kernel);

  std::atomic<bool>* isPrinted_;
  std::atomic<bool> isSaid_{false};
  const Runtime* runtime_ = nullptr;
  std::map<std::string, Kernel> kernels_;  // By symbol.
  UnscheduledLock lock_;                   // For the rest.
  std::map<Word, Word> deviceMemory_;      // The ends, by the starts.
  std::map<Word, Mark> marks_;
  // A kernel reaches a __device__ variable without an argument.
  const Kernel* lastKernel_ = nullptr;
  std::set<Word> symbolsSetSince_;
};

}  // namespace hsareplay::mock
