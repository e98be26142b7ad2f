#include "trace/state/progress.h"

namespace hsareplay::trace {

bool ProgressMeter::observeInFull(const Event& event, const TraceState& state) {
  if (event.kind == Kind::Sweep) {
    if (lastSweep_) withoutProgress_ += std::min(event.time - *lastSweep_, kLongestSweepGap);
    lastSweep_ = event.time;
    if (std::exchange(activity_, false)) ++sweepsWithActivity_;
    return false;
  }
  const Effect effect = effectOf(event, state);
  if (effect == Effect::Activity) activity_ = true;
  if (effect != Effect::Progress) return false;
  withoutProgress_ = 0;
  lastSweep_.reset();
  activity_ = false;
  sweepsWithActivity_ = 0;
  return true;
}

[[gnu::always_inline]] inline ProgressMeter::Effect ProgressMeter::effectOf(const Event& event,
                                                                            const TraceState& state) {
  switch (event.kind) {
    case Kind::Repeat: return Effect::None;
    case Kind::Detail:
      if (factOf<fb::ThreadEnd>(event) != nullptr) threads_.erase(event.thread);
      return factOf<fb::Exiting>(event) != nullptr ? Effect::Progress : Effect::None;
    // A sample is taken only of what has changed.
    case Kind::SignalSample:
      return state.isPrivate(Type::Signal, event.words[0]) ? Effect::Activity : Effect::Progress;
    case Kind::Packet:
    case Kind::Rewrite:
    case Kind::SlotSample:
    case Kind::QueueSample:
      return state.isPrivate(Type::Queue, event.words[0]) ? Effect::Activity : Effect::Progress;
    default: return effectOfCall(event, state);
  }
}

[[gnu::always_inline]] inline ProgressMeter::Effect ProgressMeter::effectOfCall(const Event& event,
                                                                                const TraceState& state) {
  const Function& function = describe(event.function);
  const bool opens = event.kind == Kind::Enter || event.kind == Kind::CallbackEnter;
  const bool isCallback = event.kind == Kind::CallbackEnter || event.kind == Kind::CallbackReturn;
  Thread& thread = threads_[event.thread];
  std::size_t& frames = thread.programsFrames;
  if (event.origin == Origin::Program) frames = opens ? frames + 1 : std::max<std::size_t>(frames, 1) - 1;
  if (!isCallback && !changesSomething(event, thread)) return Effect::None;
  if (event.origin == Origin::Program || frames > 0) return Effect::Progress;
  if (!writesSignal(function.role) || (!opens && !canRepeat(function.role))) return Effect::Activity;
  return state.isPrivate(Type::Signal, opens ? event.words[0] : thread.update[0]) ? Effect::Activity
                                                                                  : Effect::Progress;
}

}  // namespace hsareplay::trace
