// What becomes of each dispatch, by the scenario's rules and the faults.
#pragma once

#include <map>

#include "mock_hsa/device/counter_packets.h"
#include "mock_hsa/runtime/context.h"

namespace hsareplay::mock {

class KernelFates {
 private:
  struct Kernel;

 public:
  struct Fate {
    Nanoseconds duration = 0;  // 0 leaves it to the run.
    bool endless = false;
    std::optional<Mishap> mishap{};
    // It ends once this many launches of what its rule waits for have started or finished.
    const KernelRule* awaits = nullptr;
    Word peersNeeded = 0;
    const Kernel* kernel = nullptr;
    GivenCounters counters{};
    const WaveScript* waves = nullptr;
  };

  explicit KernelFates(Context& context) : context_(context) {}

  bool isScripted() const {
    return !context_.script().kernels.empty() || !context_.script().measured.empty() ||
           !context_.faults().isEmpty();
  }

  Fate start(const std::string& symbol);
  void finish(const Fate& fate);

  // If not, the actor is woken when it may have changed.
  bool hasPeers(const Fate& fate, Actor& waiter);
  void forget(Actor& waiter) { std::erase(waiters_, &waiter); }

 private:
  struct Kernel {
    KernelName name;
    std::vector<const KernelRule*> rules{};
    std::vector<const KernelRule*> awaitedBy{};
    const MeasuredKernel* measured = nullptr;
    Word launches = 0;
  };

  Kernel& kernelNamed(const std::string& symbol);
  void countPeer(const Kernel& kernel, bool started);

  Context& context_;
  std::map<std::string, Kernel> kernels_;
  std::map<const KernelRule*, Word> peers_;
  std::vector<Actor*> waiters_;
};

}  // namespace hsareplay::mock
