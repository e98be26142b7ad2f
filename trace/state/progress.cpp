#include "trace/state/progress.h"

#include "rocm/aql.h"
#include "trace/format/detail.h"
#include "trace/format/pointees.h"

namespace hsareplay::trace {

bool ProgressMeter::observeInFull(const Event& event) {
  if (event.kind == Kind::Sweep) {
    if (lastSweep_) withoutProgress_ += std::min(event.time - *lastSweep_, kLongestSweepGap);
    lastSweep_ = event.time;
    if (std::exchange(activity_, false)) ++sweepsWithActivity_;
    return false;
  }
  const Effect effect = effectOf(event);
  if (effect == Effect::Activity) activity_ = true;
  if (effect != Effect::Progress) return false;
  withoutProgress_ = 0;
  lastSweep_.reset();
  activity_ = false;
  sweepsWithActivity_ = 0;
  return true;
}

[[gnu::always_inline]] inline ProgressMeter::Effect ProgressMeter::effectOf(const Event& event) {
  switch (event.kind) {
    case Kind::Repeat: return Effect::None;
    case Kind::Detail:
      if (const auto* queue = factOf<fb::QueueInfo>(event)) {
        private_.erase(queue->queue());
        private_.erase(queue->doorbell());
        if (event.origin != Origin::Program) private_.insert({queue->queue(), queue->doorbell()});
      }
      if (factOf<fb::ThreadEnd>(event) != nullptr) programsFrames_.erase(event.thread);
      return factOf<fb::Exiting>(event) != nullptr ? Effect::Progress : Effect::None;
    case Kind::Rewrite: {
      const AqlPacket packet = packetOf(event);
      private_.erase(packet.completion());
      for (const Word signal : packet.dependencies()) private_.erase(signal);
    }
      [[fallthrough]];
    // A sample is taken only of what has changed.
    case Kind::Packet:
    case Kind::SignalSample:
    case Kind::SlotSample:
    case Kind::QueueSample: return private_.contains(event.words[0]) ? Effect::Activity : Effect::Progress;
    default: return effectOfCall(event);
  }
}

[[gnu::always_inline]] inline ProgressMeter::Effect ProgressMeter::effectOfCall(const Event& event) {
  const Function& function = describe(event.function);
  const bool opens = event.kind == Kind::Enter || event.kind == Kind::CallbackEnter;
  const bool isCallback = event.kind == Kind::CallbackEnter || event.kind == Kind::CallbackReturn;
  if (event.kind == Kind::Return && !event.data.empty() &&
      (event.function == FunctionId::hsa_signal_create ||
       event.function == FunctionId::hsa_amd_signal_create)) {
    const Word signal = elementOf(Pointees::outputs(function, event.data)[function.arity - 1], Type::Signal);
    private_.erase(signal);
    if (event.origin != Origin::Program) private_.insert(signal);
  }
  std::size_t& frames = programsFrames_[event.thread];
  if (event.origin == Origin::Program) frames = opens ? frames + 1 : std::max<std::size_t>(frames, 1) - 1;
  if (!isCallback && !isProgress(function.role)) return Effect::None;
  if (event.origin == Origin::Program || frames > 0) return Effect::Progress;
  const bool writes = event.kind == Kind::Enter && writesSignal(function.role);
  return writes && !private_.contains(event.words[0]) ? Effect::Progress : Effect::Activity;
}

}  // namespace hsareplay::trace
