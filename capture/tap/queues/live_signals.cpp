#include "capture/tap/queues/live_signals.h"

#include "capture/tap/calls/call_recorder.h"

namespace hsareplay::capture {

void LiveSignals::beforeCall(const Function& function, const Args& args) {
  const bool ofSignal = function.id == FunctionId::hsa_signal_destroy;
  if (!ofSignal && function.id != FunctionId::hsa_signal_group_destroy) return;
  const std::lock_guard lock(mutex_);
  ofSignal ? signals_.erase(args[0]) : groups_.erase(args[0]);
}

void LiveSignals::afterSuccess(const Function& function, const Args& args) {
  if (function.id == FunctionId::hsa_signal_create || function.id == FunctionId::hsa_amd_signal_create) {
    const std::lock_guard lock(mutex_);
    signals_[createdBy(function, args)] = {args[0]};
  } else if (function.id == FunctionId::hsa_signal_group_create) {
    const std::lock_guard lock(mutex_);
    groups_[createdBy(function, args)] = args[0];
  }
}

Word LiveSignals::membersOf(Word group) {
  const std::lock_guard lock(mutex_);
  const auto found = groups_.find(group);
  return found == groups_.end() ? 0 : found->second;
}

void LiveSignals::sample(ThreadLog& log, const ApiEntries& runtime, std::span<const Word> awaited) {
  const std::lock_guard lock(mutex_);
  for (auto& [handle, signal] : signals_) {
    const Word value = runtime.call<FunctionId::hsa_signal_load_relaxed>(handle);
    if (value == signal.value && (signal.sampled || std::ranges::find(awaited, handle) == awaited.end()))
      continue;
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
