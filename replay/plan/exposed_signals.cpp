#include "replay/plan/exposed_signals.h"

#include "replay/plan/call_plan.h"
#include "replay/plan/turn_order.h"

namespace hsareplay::replay {
namespace {

Value valueWhenIdle(const Object& signal) {
  return asSigned(asWord(signal.model.value) - signal.model.expected);
}

void awaitIdle(Step& step, const ObjectPtr& signal) {
  if (signal && signal->exposed && signal->model.expected > 0)
    step.plainAccesses.push_back({PlainAccess::Kind::Await, signal, valueWhenIdle(*signal)});
}

}  // namespace

void ExposedSignals::submit(Step& step, const ObjectPtr& signal) {
  if (!signal->exposed) return;
  // Work that would take the value below 0 must have followed a plain store. A checkpoint knows nothing of
  // such stores, and restates the value that is left without them.
  const Value idle = valueWhenIdle(*signal);
  const bool isBeingWritten = std::ranges::any_of(
      signal->model.unplaced, [](const Step* other) { return takesTurnAlone(other->access); });
  if (!isBeingWritten && (idle == 0 || (idle < 0 && signal->isRestated))) {
    catchUp(step);
    if (std::ranges::count(inFlight_, signal) == 0) awaitIdle(step, signal);
    const Word raise = 1 - asWord(idle);
    step.plainAccesses.push_back({PlainAccess::Kind::Add, signal, asSigned(raise)});
    signal->model.value = signal->model.lastWritten = asSigned(asWord(signal->model.value) + raise);
  }
  // Replay may have opened a barrier in an absent peer's place, of which the model knows nothing.
  if (signal->shareKey != 0 && signal->model.expected == 0 && !isBeingWritten)
    step.plainAccesses.push_back({PlainAccess::Kind::Store, signal, signal->model.value});
  std::erase(inFlight_, signal);
  inFlight_.push_back(signal);
  if (inFlight_.size() > kMostInFlight) inFlight_.pop_front();
}

void ExposedSignals::catchUp(Step& step) {
  std::erase_if(inFlight_,
                [](const ObjectPtr& signal) { return signal->destroyed || signal->model.expected == 0; });
  for (const ObjectPtr& signal : inFlight_) awaitIdle(step, signal);
  if (const ObjectPtr& own = objectAt(step, 0); std::ranges::count(inFlight_, own) == 0) awaitIdle(step, own);
}

void ExposedSignals::restoreLastSamples(Step& step, const Step& wait, const Survey& survey) {
  for (const Patch& patch : wait.patches) {
    if (!patch.object || !(patch.object->exposed || (patch.object->mayBeWrittenUnseen && survey.lacksRanks)))
      continue;
    const auto sample = survey.exposedSamples.find(patch.object->recorded);
    if (sample == survey.exposedSamples.end()) continue;
    awaitIdle(step, patch.object);
    step.plainAccesses.push_back({PlainAccess::Kind::Store, patch.object, sample->second});
  }
}

}  // namespace hsareplay::replay
