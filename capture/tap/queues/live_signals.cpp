#include "capture/tap/queues/live_signals.h"

#include "capture/tap/calls/call_recorder.h"

namespace hsareplay::capture {

void LiveSignals::beforeCall(const Function& function, const Args& args) {
  const bool ofSignal = function.destroys(Type::Signal);
  if (!ofSignal && !function.destroys(Type::SignalGroup)) return;
  const Word handle = function.argument(args, Usage::Destroyed);
  const std::lock_guard lock(mutex_);
  ofSignal ? signals_.erase(handle) : groups_.erase(handle);
}

void LiveSignals::afterSuccess(const Function& function, const Args& args) {
  if (function.creates(Type::Signal)) {
    const std::lock_guard lock(mutex_);
    Signal& signal = signals_[createdBy(function, args)] = {};
    if (function.has(Usage::InitialValue)) signal.value = function.argument(args, Usage::InitialValue);
  } else if (function.creates(Type::SignalGroup)) {
    const std::lock_guard lock(mutex_);
    groups_[createdBy(function, args)] = function.storage[function.indexOf(Usage::Members)].length(args);
  }
}

Word LiveSignals::membersOf(Word group) {
  const std::lock_guard lock(mutex_);
  const auto found = groups_.find(group);
  return found == groups_.end() ? 0 : found->second;
}

void LiveSignals::sample(ThreadLog& log, const ApiEntries& runtime, std::span<const Word> awaited) {
  const auto isAwaited = [&](Word handle) {
    return std::ranges::any_of(awaited, [&](Word one) { return one == handle || one == kSeveralSignals; });
  };
  const std::lock_guard lock(mutex_);
  for (auto& [handle, signal] : signals_) {
    const Word value = runtime.call<FunctionId::hsa_signal_load_relaxed>(handle);
    if (value == signal.value && (signal.sampled || !isAwaited(handle))) continue;
    signal = {value, true};
    log.write(Kind::SignalSample, Origin::Program, FunctionId::None, std::array{handle, value});
  }
}

void LiveSignals::clear() {
  const std::lock_guard lock(mutex_);
  signals_.clear();
  groups_.clear();
}

}  // namespace hsareplay::capture
