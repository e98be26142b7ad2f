#include "mock_hsa/device/dispatch_outcomes.h"

#include <fmt/core.h>

namespace hsareplay::mock {

ScriptedKernel& DispatchOutcomes::kernelNamed(const std::string& symbol) {
  if (const auto found = kernels_.find(symbol); found != kernels_.end()) return found->second;
  ScriptedKernel& kernel = kernels_.emplace(symbol, ScriptedKernel{KernelName(symbol)}).first->second;
  for (const protocol::KernelRule& rule : context_.script().kernels) {
    if (!rule.ranks.empty() && std::ranges::count(rule.ranks, context_.counters().process.rank.number) == 0)
      continue;
    if (kernel.name.matches(rule.name)) kernel.rules.push_back(&rule);
    if (rule.behaviour == protocol::KernelRule::Behaviour::Wait && kernel.name.matches(rule.waitsFor))
      kernel.awaitedBy.push_back(&rule);
  }
  for (const protocol::MeasuredKernel& measured : context_.script().measured) {
    if (kernel.name.is(measured.name)) kernel.measured = &measured;
  }
  return kernel;
}

void DispatchOutcomes::countPeer(const ScriptedKernel& kernel, bool started) {
  for (const protocol::KernelRule* rule : kernel.awaitedBy) {
    if (rule->untilStarted != started) continue;
    ++peers_[rule];
    for (Actor* waiter : std::exchange(waiters_, {})) context_.scheduler().wake(*waiter);
  }
}

// A GPU's nth launch meets the nth launches of the others, whichever processes they belong to.
void DispatchOutcomes::joinCollective(const protocol::KernelRule& rule, Word gpu, DispatchOutcome& outcome) {
  using protocol::JobCounters;
  const auto collective =
      std::ranges::count(context_.script().kernels.data(), &rule, protocol::KernelRule::Behaviour::Collective,
                         &protocol::KernelRule::behaviour);
  const Word launch = collectiveLaunches_[{&rule, gpu}]++;
  const Word members = rule.members != 0 ? rule.members : context_.counters().process.rank.worldSize;
  std::atomic<Word>& arrivals = context_.jobCounters()
                                    .arrivals.at(static_cast<std::size_t>(collective))
                                    .at(launch % JobCounters::kLaunchesInFlight);
  ++arrivals;
  outcome.arrivals = &arrivals;
  outcome.peersNeeded = members * (launch / JobCounters::kLaunchesInFlight + 1);
  if (members == 0 && launch == 0)
    fmt::print(stderr,
               "hsareplay: {}: no launcher gave this process the size of its world, so the collective needs "
               "`members`\n",
               rule.source);
}

DispatchOutcome DispatchOutcomes::start(const std::string& symbol, Word gpu) {
  ScriptedKernel& kernel = kernelNamed(symbol);
  ++kernel.launches;
  countPeer(kernel, true);
  DispatchOutcome outcome{.gpuFault = context_.faults().gpuFaultOf(kernel.name), .kernel = &kernel};
  if (kernel.measured != nullptr)
    outcome.counters.byFile =
        &kernel.measured->launches.at(std::min(kernel.launches, kernel.measured->launches.size()) - 1);
  const auto found = std::ranges::find_if(kernel.rules, [&](const protocol::KernelRule* rule) {
    return rule->launch == 0 || rule->launch == kernel.launches;
  });
  if (found == kernel.rules.end()) return outcome;

  const protocol::KernelRule& rule = **found;
  const protocol::Script& script = context_.script();
  if (const auto flag = script.faults.size() + static_cast<std::size_t>(&rule - script.kernels.data());
      flag < protocol::RunCounters::kFlags)
    context_.counters().used[flag] = true;
  outcome.rule = &rule;
  outcome.duration = rule.duration;
  outcome.counters.byScenario = &rule.counters;
  outcome.waves = &rule.waves;
  if (outcome.gpuFault) return outcome;
  outcome.endless = rule.behaviour == protocol::KernelRule::Behaviour::Never;
  if (rule.behaviour == protocol::KernelRule::Behaviour::Fault) outcome.gpuFault = rule.gpuFault;
  if (rule.behaviour == protocol::KernelRule::Behaviour::Collective) joinCollective(rule, gpu, outcome);
  if (rule.behaviour != protocol::KernelRule::Behaviour::Wait) return outcome;
  outcome.awaits = &rule;
  // Its own start is not the one that it waits for.
  outcome.peersNeeded = rule.untilStarted && std::ranges::count(kernel.awaitedBy, &rule) > 0 ? 2 : 1;
  return outcome;
}

void DispatchOutcomes::finish(const DispatchOutcome& outcome) {
  if (outcome.kernel != nullptr) countPeer(*outcome.kernel, false);
}

bool DispatchOutcomes::hasPeers(const DispatchOutcome& outcome, Actor& waiter) {
  if (outcome.awaits == nullptr || peers_[outcome.awaits] >= outcome.peersNeeded) return true;
  waiters_.push_back(&waiter);
  return false;
}

}  // namespace hsareplay::mock
