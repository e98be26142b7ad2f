// The user's functions that stand in for kernels. A test's comes first, then the one that a scenario's rule
// names, and then those of --host-kernels.
#pragma once

#include <set>

#include "mock_hsa/code/reachable_memory.h"
#include "rocm/host_kernels/host_launch.h"
#include "rocm/host_kernels/libraries.h"

namespace hsareplay::mock {

class HostKernels final : private HostKernelDevice {
 public:
  // One launch of a kernel that has a function.
  class Launch {
   public:
    using Body = std::function<void(hsareplay_launch*)>;

    Launch(HostKernels& owner, const std::string& name, Body body, HostLaunch::Kernel kernel,
           const AqlPacket& dispatch, Word number, std::uint32_t gpu)
        : owner_(owner),
          body_(std::move(body)),
          launch_(owner, name, std::move(kernel), dispatch, number, gpu) {}

    // Calls the function, unless it has already said how the kernel ends.
    HostLaunch::Outcome run();
    void dismissFault() { outcome_.emplace(); }
    // Whether the latest call left the function's state or memory different from the call before.
    bool hasAdvanced() const { return hasAdvanced_; }
    // Why the kernel is still running. Empty unless the function has said so.
    std::string whyUnfinished() const;

   private:
    HostKernels& owner_;
    Body body_;
    HostLaunch launch_;
    std::optional<HostLaunch::Outcome> outcome_;
    std::optional<Word> fingerprint_;
    bool hasAdvanced_ = false;
  };

  // Loads the script's libraries, and ends the process if one is bad.
  HostKernels(Context& context, const Loader& loader, const Memory& memory, ReachableMemory reachable);

  bool isUsed() const { return isScripted_ || !context_.test().kernels.empty(); }
  // Null unless a function stands in for the kernel. `rule` is the scenario's for this launch, if there is
  // one.
  std::unique_ptr<Launch> start(const AqlPacket& dispatch, Word agent, const protocol::KernelRule* rule);

 private:
  struct KnownKernel {
    KernelName name;
    const HostFunction* function = nullptr;
    Word launches = 0;
  };

  std::span<std::uint8_t> memoryAt(Word address) override;
  Word deviceAddressOf(const void* pointer) override;
  std::vector<Variable> variablesBeside(Word kernelObject) override;
  [[noreturn]] void reject(const std::string& message) override;

  void load();
  HostFunction functionOf(const protocol::KernelRule& rule) const;
  KnownKernel& kernelNamed(const std::string& symbol);
  HostLaunch::Kernel codeOf(const Symbol& symbol, const KernelName& name) const;
  std::uint32_t numberOfGpu(Word agent) const;
  void noteUse(const HostFunction& function);
  void noteLack(const KernelName& name);
  Word fingerprintOfGivenMemory(Word seed) const;

  Context& context_;
  const Loader& loader_;
  const Memory& memory_;
  ReachableMemory reachable_;
  bool isScripted_ = false;
  HostKernelLibraries libraries_;
  std::map<std::string, HostFunction> byRule_;  // By the rule's source.
  std::map<std::string, KnownKernel> kernels_;
  std::set<std::string> called_;  // Each function, with each kernel that it has served.
  std::map<Word, Bytes> given_;   // The memory that the current call has asked for, by address.
};

}  // namespace hsareplay::mock
