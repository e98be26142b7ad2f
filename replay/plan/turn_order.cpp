#include "replay/plan/turn_order.h"

#include <algorithm>
#include <utility>

namespace hsareplay::replay {
namespace {

// False for a read, and for a compare-and-swap that failed.
bool writes(const Access& access) {
  if (isCompareAndSwap(access.role)) return !access.seen || *access.seen == access.expected;
  return writesSignal(access.role) || writesIndex(access.role);
}

Value valueAfter(const Access& access, Value before) {
  return asSigned(
      valueAfterWrite(access.role, asWord(before), asWord(access.operand), asWord(access.expected)));
}

// Whether that many completions, or fewer, lead from one value to the other.
bool reaches(Value from, Value to, std::uint64_t completions) {
  return to <= from && asWord(from) - asWord(to) <= completions;
}

bool canSatisfy(Value from, std::uint64_t completions, Condition condition, Value operand) {
  switch (condition) {
    case Condition::Equal: return reaches(from, operand, completions);
    case Condition::NotEqual: return from != operand || completions > 0;
    case Condition::Less: return from < operand || asWord(from) - asWord(operand) < completions;
    default: return from >= operand;
  }
}

bool fits(const ValueModel& model, const Access& access) {
  return access.seen && reaches(model.value, *access.seen, model.expected);
}

void applyRead(const Object& object, ValueModel& model, Access& access, Value seen) {
  // No model knows what the peers write.
  if (object.isPaired) {
    access.racesWithDevice = true;
    return;
  }
  // An absent peer may have written the signal since, also if the value is the same again.
  const bool needsValue = object.shareKey != 0 && model.expected == 0;
  if (!needsValue && reaches(model.value, seen, model.unseen)) {
    const Word completions = asWord(model.value) - asWord(seen);
    model.unseen -= completions;
    model.expected -= std::min(model.expected, completions);
    model.value = seen;
    access.awaitsCompletion = seen < model.lastWritten;
    access.racesWithDevice = model.expected > 0;
    return;
  }
  // A kernel or a plain store wrote the value. Replay supplies it if some thread's progress depends on it.
  access.suppliesValue = object.exposed || (object.isRestated && writesSignal(access.role)) ||
                         (access.awaited && !canSatisfy(model.value, model.unseen, access.awaited->first,
                                                        access.awaited->second));
  if (!access.suppliesValue) return;
  // A store would race with the completions that are still to come, and a subtraction does not.
  if (model.expected > 0 && seen < model.value) {
    access.missingCompletions = asWord(model.value) - asWord(seen) - model.expected;
    access.awaitsCompletion = true;
    model.unseen -= std::exchange(model.expected, 0);
  }
  model.value = model.lastWritten = seen;
}

// The runtime reads a handler's signal some time before the callback begins. A write that falls in between
// must wait for that, or the handler would miss its value.
void protectHandlers(ValueModel& model, Step& step, Value after, std::uint64_t expectedAfter) {
  std::erase_if(model.armed, [&](const std::shared_ptr<Registration>& handler) {
    if (!canSatisfy(model.value, model.expected, handler->condition, handler->operand) ||
        canSatisfy(after, expectedAfter, handler->condition, handler->operand))
      return false;
    handler->overtaken = true;
    step.firingsBefore.emplace_back(handler, handler->recordedFirings + 1);
    return true;
  });
}

void place(Step& step) {
  Access& access = step.access;
  ValueModel& model = access.object->model;
  std::erase(model.unplaced, &step);
  if (access.seen) applyRead(*access.object, model, access, *access.seen);
  if (writes(access)) {
    const Value after = valueAfter(access, model.value);
    const std::uint64_t expectedAfter = access.role == Role::Store ? 0 : model.expected;
    if (!model.armed.empty() && !access.object->isPaired) protectHandlers(model, step, after, expectedAfter);
    model.value = model.lastWritten = after;
    model.expected = expectedAfter;
  }
  const bool exclusive = takesTurnAlone(access);
  access.placed = true;
  access.turn = exclusive ? model.turns : model.turnAfterLastWrite;
  ++model.turns;
  if (exclusive) model.turnAfterLastWrite = model.turns;
}

// First come the overlapping reads that fit now and might not afterwards, highest value first.
void placeAfterReads(Step& step) {
  ValueModel& model = step.access.object->model;
  for (;;) {
    Step* read = nullptr;
    for (Step* other : model.unplaced) {
      const Access& access = other->access;
      if (other == &step || writes(access) || !fits(model, access)) continue;
      if ((writes(step.access) || access.seen > step.access.seen) &&
          (read == nullptr || access.seen > read->access.seen))
        read = other;
    }
    if (read == nullptr) break;
    place(*read);
  }
  place(step);
}

bool endsBefore(const Step& one, const Step& other) {
  return one.outcome.returned && (!other.outcome.returned || one.outcome.event < other.outcome.event);
}

// An overlapping write that has to come before `step`, or null. Of several that fit it is the one that ends
// first, as of two threads that take a lock in turn.
Step* writeBefore(const Step& step) {
  const Access& access = step.access;
  const ValueModel& model = access.object->model;
  if (fits(model, access)) return nullptr;
  Step* fitting = nullptr;
  Step* blind = nullptr;
  for (Step* other : model.unplaced) {
    if (other == &step || !writes(other->access)) continue;
    if (fits(model, other->access) && (fitting == nullptr || endsBefore(*other, *fitting))) fitting = other;
    if (!access.seen || other->access.seen) continue;
    if (blind == nullptr || reaches(valueAfter(other->access, model.value), *access.seen, model.expected))
      blind = other;
  }
  return fitting != nullptr ? fitting : blind;
}

}  // namespace

bool takesTurnAlone(const Access& access) { return writes(access) || access.suppliesValue; }

void beginAccess(Step& step) { step.access.object->model.unplaced.push_back(&step); }

void endAccess(Step& step) {
  if (step.access.placed) return;
  while (Step* earlier = writeBefore(step)) placeAfterReads(*earlier);
  placeAfterReads(step);
}

void expectCompletion(Object& signal) {
  ++signal.model.unseen;
  ++signal.model.expected;
}

}  // namespace hsareplay::replay
