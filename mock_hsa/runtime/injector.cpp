#include "mock_hsa/runtime/injector.h"

namespace hsareplay::mock {

void Injector::reset(const Script& script, Tally& tally) {
  faults_.clear();
  for (const Fault& fault : script.faults) faults_.push_back({fault});
  tally_ = &tally;
}

template <class Predicate>
const Fault* Injector::strike(Fault::Kind kind, Predicate matches) {
  const Fault* struck = nullptr;
  for (std::size_t i = 0; i < faults_.size(); ++i) {
    auto& [fault, occasions] = faults_[i];
    if (fault.kind != kind || !matches(fault) || ++occasions < fault.nth) continue;
    if (occasions - fault.nth >= fault.count || struck != nullptr) continue;
    struck = &fault;
    if (i < Tally::kFlags) tally_->used[i] = true;
  }
  return struck;
}

std::optional<Word> Injector::failureOf(trace::FunctionId function) {
  const Fault* fault = strike(Fault::Kind::Fail, [&](const Fault& one) { return one.function == function; });
  return fault != nullptr ? std::optional(fault->status) : std::nullopt;
}

bool Injector::exceeds(Fault::Kind resource, Word amount) {
  return strike(resource, [&](const Fault& fault) { return amount > fault.limit; }) != nullptr;
}

std::optional<Mishap> Injector::mishapOf(const KernelName& kernel) {
  const Fault* fault =
      strike(Fault::Kind::Dispatch, [&](const Fault& one) { return kernel.matches(one.kernel); });
  return fault != nullptr ? std::optional(fault->mishap) : std::nullopt;
}

Word Injector::stallAt(Word queue, Word packet) {
  const Fault* fault = strike(Fault::Kind::StallQueue, [&](const Fault& one) {
    return (one.queue == Fault::kAll || one.queue == queue) && one.packet == packet;
  });
  return fault != nullptr ? fault->time : 0;
}

Word Injector::handlerDelay() {
  const Fault* fault = strike(Fault::Kind::DelayHandlers, [](const Fault&) { return true; });
  return fault != nullptr ? fault->time : 0;
}

bool Injector::dropsWakeUp(Fault::Sleeper sleeper) {
  return strike(Fault::Kind::DropWakeUp,
                [&](const Fault& fault) { return (fault.sleepers & sleeper) != 0; }) != nullptr;
}

bool Injector::has(RocrBug bug) {
  return strike(Fault::Kind::Bug, [&](const Fault& fault) { return fault.bug == bug; }) != nullptr;
}

}  // namespace hsareplay::mock
