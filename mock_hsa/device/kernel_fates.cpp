#include "mock_hsa/device/kernel_fates.h"

namespace hsareplay::mock {

KernelFates::Kernel& KernelFates::kernelNamed(const std::string& symbol) {
  if (const auto found = kernels_.find(symbol); found != kernels_.end()) return found->second;
  Kernel& kernel = kernels_.emplace(symbol, Kernel{KernelName(symbol)}).first->second;
  for (const KernelRule& rule : context_.script().kernels) {
    if (kernel.name.matches(rule.name)) kernel.rules.push_back(&rule);
    if (rule.behaviour == KernelRule::Behaviour::Wait && kernel.name.matches(rule.waitsFor))
      kernel.awaitedBy.push_back(&rule);
  }
  for (const MeasuredKernel& measured : context_.script().measured) {
    if (kernel.name.is(measured.name)) kernel.measured = &measured;
  }
  return kernel;
}

void KernelFates::countPeer(const Kernel& kernel, bool started) {
  for (const KernelRule* rule : kernel.awaitedBy) {
    if (rule->untilStarted != started) continue;
    ++peers_[rule];
    for (Actor* waiter : std::exchange(waiters_, {})) context_.scheduler().wake(*waiter);
  }
}

KernelFates::Fate KernelFates::start(const std::string& symbol) {
  Kernel& kernel = kernelNamed(symbol);
  ++kernel.launches;
  countPeer(kernel, true);
  Fate fate{.mishap = context_.faults().mishapOf(kernel.name), .kernel = &kernel};
  if (kernel.measured != nullptr)
    fate.counters.byFile =
        &kernel.measured->launches.at(std::min(kernel.launches, kernel.measured->launches.size()) - 1);
  const auto found = std::ranges::find_if(kernel.rules, [&](const KernelRule* rule) {
    return rule->launch == 0 || rule->launch == kernel.launches;
  });
  if (found == kernel.rules.end()) return fate;

  const KernelRule& rule = **found;
  const Script& script = context_.script();
  if (const auto flag = script.faults.size() + static_cast<std::size_t>(&rule - script.kernels.data());
      flag < Tally::kFlags)
    context_.tally().used[flag] = true;
  fate.duration = rule.duration;
  fate.counters.byScenario = &rule.counters;
  fate.waves = &rule.waves;
  if (fate.mishap) return fate;
  fate.endless = rule.behaviour == KernelRule::Behaviour::Never;
  if (rule.behaviour == KernelRule::Behaviour::Fault) fate.mishap = rule.mishap;
  if (rule.behaviour != KernelRule::Behaviour::Wait) return fate;
  fate.awaits = &rule;
  // Its own start is not the one that it waits for.
  fate.peersNeeded = rule.untilStarted && std::ranges::count(kernel.awaitedBy, &rule) > 0 ? 2 : 1;
  return fate;
}

void KernelFates::finish(const Fate& fate) {
  if (fate.kernel != nullptr) countPeer(*fate.kernel, false);
}

bool KernelFates::hasPeers(const Fate& fate, Actor& waiter) {
  if (fate.awaits == nullptr || peers_[fate.awaits] >= fate.peersNeeded) return true;
  waiters_.push_back(&waiter);
  return false;
}

}  // namespace hsareplay::mock
