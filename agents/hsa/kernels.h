// The kernels that the program has loaded, by the address that a dispatch names.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "agents/base/common_settings.h"
#include "agents/hsa/machine.h"
#include "rocm/aql.h"
#include "rocm/code/kernel_resources.h"

namespace hsareplay::agents {

struct Kernel {
  Word id = 0;           // From 1; 0 if it is not known.
  std::string symbol{};  // Without ".kd".
  KernelResources resources{};
  std::shared_ptr<const Buffer> image{};  // Its code object, if the agent keeps those.
  Word codeBase = 0;
  // These two are set at the kernel's first dispatch.
  std::string name{};
  bool isKept = true;

  // Only the packet knows of dynamic LDS.
  Word lds(const DispatchSizes& sizes) const { return std::max<Word>(sizes.groupBytes, resources.staticLds); }
  // rocprofv3's LDS_Block_Size, Scratch_Size, VGPR_Count, Accum_VGPR_Count and SGPR_Count.
  std::string resourceCells(const DispatchSizes& sizes, const Device& gpu) const;
};

// This class has its own lock, which it never holds while it calls the runtime: ROCr calls the API table from
// inside its loader.
class Kernels {
 public:
  Kernels(const ApiEntries& api, const CommonSettings& settings, bool keepsCode)
      : api_(api), settings_(settings), keepsCode_(keepsCode) {}

  // A program may free a code object as soon as it is loaded, and its kernels have no address until the
  // executable is frozen.
  void loaded(Word executable);
  void frozen(Word executable, const std::vector<Device>& devices);
  void forget(Word executable);
  void clear();

  // Never null.
  std::shared_ptr<const Kernel> at(Word kernelObject);

 private:
  struct Code {
    Word base = 0;
    Word size = 0;
    Word device = 0;
    MetadataBySymbol metadata;
    std::shared_ptr<const Buffer> image;
  };
  struct Executable {
    std::vector<Code> code;
    std::vector<Word> kernelObjects;
  };

  std::shared_ptr<Kernel> describe(Word symbol, Word kernelObject, const Code& code,
                                   Processor processor) const;

  const ApiEntries& api_;
  const CommonSettings& settings_;
  const bool keepsCode_;
  std::mutex mutex_;
  std::unordered_map<Word, Executable> executables_;
  std::unordered_map<Word, std::shared_ptr<Kernel>> kernels_;
  Word lastId_ = 0;
};

}  // namespace hsareplay::agents
