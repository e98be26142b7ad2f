#include "mock_hsa/runtime/injector.h"

namespace hsareplay::mock {

void Injector::reset(const protocol::Script& script, protocol::RunCounters& counters) {
  faults_.clear();
  for (const protocol::Fault& fault : script.faults) faults_.push_back({fault});
  counters_ = &counters;
}

template <class Predicate>
const protocol::Fault* Injector::trigger(protocol::Fault::Kind kind, Predicate matches) {
  const protocol::Fault* triggered = nullptr;
  for (std::size_t i = 0; i < faults_.size(); ++i) {
    auto& [fault, matchCount] = faults_[i];
    if (fault.rank && fault.rank != counters_->process.rank.number) continue;
    if (fault.kind != kind || !matches(fault) || ++matchCount < fault.nth) continue;
    if (matchCount - fault.nth >= fault.count || triggered != nullptr) continue;
    triggered = &fault;
    if (i < protocol::RunCounters::kFlags) counters_->used[i] = true;
  }
  return triggered;
}

std::optional<Word> Injector::failureOf(FunctionId function) {
  const protocol::Fault* fault = trigger(
      protocol::Fault::Kind::Fail, [&](const protocol::Fault& one) { return one.function == function; });
  return fault != nullptr ? std::optional(fault->status) : std::nullopt;
}

bool Injector::exceeds(protocol::Fault::Kind resource, Word amount) {
  return trigger(resource, [&](const protocol::Fault& fault) { return amount > fault.limit; }) != nullptr;
}

std::optional<protocol::GpuFault> Injector::gpuFaultOf(const KernelName& kernel) {
  const protocol::Fault* fault = trigger(protocol::Fault::Kind::Dispatch, [&](const protocol::Fault& one) {
    return kernel.matches(one.kernel);
  });
  return fault != nullptr ? std::optional(fault->gpuFault) : std::nullopt;
}

Word Injector::stallAt(Word queue, Word packet) {
  const protocol::Fault* fault = trigger(protocol::Fault::Kind::StallQueue, [&](const protocol::Fault& one) {
    return (one.queue == protocol::Fault::kAll || one.queue == queue) && one.packet == packet;
  });
  return fault != nullptr ? fault->time : 0;
}

Word Injector::handlerDelay() {
  const protocol::Fault* fault =
      trigger(protocol::Fault::Kind::DelayHandlers, [](const protocol::Fault&) { return true; });
  return fault != nullptr ? fault->time : 0;
}

bool Injector::dropsWakeUp(protocol::Fault::Sleeper sleeper) {
  return trigger(protocol::Fault::Kind::DropWakeUp,
                 [&](const protocol::Fault& fault) { return (fault.sleepers & sleeper) != 0; }) != nullptr;
}

bool Injector::has(protocol::RocrBug bug) {
  return trigger(protocol::Fault::Kind::Bug,
                 [&](const protocol::Fault& fault) { return fault.bug == bug; }) != nullptr;
}

}  // namespace hsareplay::mock
