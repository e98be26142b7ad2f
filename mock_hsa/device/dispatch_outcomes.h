// What becomes of each dispatch, by the scenario's rules and the faults.
#pragma once

#include <map>

#include "mock_hsa/device/counter_packets.h"
#include "mock_hsa/runtime/context.h"

namespace hsareplay::mock {

struct ScriptedKernel {
  KernelName name;
  std::vector<const protocol::KernelRule*> rules{};
  std::vector<const protocol::KernelRule*> awaitedBy{};
  const protocol::MeasuredKernel* measured = nullptr;
  Word launches = 0;
};

struct DispatchOutcome {
  Nanoseconds duration = 0;  // 0 for a duration that DeviceClock draws.
  bool endless = false;
  std::optional<protocol::GpuFault> gpuFault{};
  // It ends once this many launches of what its rule waits for have started or finished.
  const protocol::KernelRule* awaits = nullptr;
  Word peersNeeded = 0;
  // Of a collective: it ends once this counter, which all processes share, has reached `peersNeeded`.
  const std::atomic<Word>* arrivals = nullptr;
  const ScriptedKernel* kernel = nullptr;
  const protocol::KernelRule* rule = nullptr;
  GivenCounters counters{};
  const protocol::WaveScript* waves = nullptr;

  Word missingMembers() const {
    return arrivals != nullptr ? peersNeeded - std::min(arrivals->load(), peersNeeded) : 0;
  }
};

class DispatchOutcomes {
 public:
  explicit DispatchOutcomes(Context& context) : context_(context) {}

  bool isScripted() const {
    return !context_.script().kernels.empty() || !context_.script().measured.empty() ||
           !context_.faults().isEmpty();
  }

  DispatchOutcome start(const std::string& symbol, Word gpu);
  void finish(const DispatchOutcome& outcome);

  // Whether the kernels that the dispatch waits for have run. If they have not, the actor is woken when that
  // may have changed.
  bool hasPeers(const DispatchOutcome& outcome, Actor& waiter);
  void forget(Actor& waiter) { std::erase(waiters_, &waiter); }
  ScriptedKernel& kernelNamed(const std::string& symbol);

 private:
  void countPeer(const ScriptedKernel& kernel, bool started);
  void joinCollective(const protocol::KernelRule& rule, Word gpu, DispatchOutcome& outcome);

  Context& context_;
  std::map<std::string, ScriptedKernel> kernels_;
  std::map<const protocol::KernelRule*, Word> peers_;
  std::map<std::pair<const protocol::KernelRule*, Word>, Word> collectiveLaunches_;  // By rule and GPU.
  std::vector<Actor*> waiters_;
};

}  // namespace hsareplay::mock
