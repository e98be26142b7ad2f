// Ties one call to the objects that it uses, creates and destroys.
#pragma once

#include "replay/plan/object_map.h"
#include "trace/format/recorded_call.h"

namespace hsareplay::replay {

inline constexpr Word kOutOfResources = 0x1008;

// Has argument `param`, or a word of what it points to, take the object's live value.
void refer(Step& step, std::size_t param, const ObjectPtr& object, Word offset = 0,
           std::uint32_t offsetInPointee = Patch::kTheArgument);

// Has the argument take the live form of an address. Memory that the trace does not know, such as the
// program's heap, becomes scratch.
void referToMemory(Step& step, ObjectMap& objects, std::size_t param, Word address, Word bytes,
                   std::uint32_t offsetInPointee = Patch::kTheArgument);

// At the call's entry. Returns false if it names a handle that the trace never introduced.
bool resolveArguments(Step& step, ObjectMap& objects);

// At the call's entry: makes the objects that its outputs will stand for.
void prepareOutputs(Step& step, const ObjectMap& objects);

// At its return: from now on, handles mean what the call left.
void commitObjects(const Step& step, ObjectMap& objects);

// Fills in `step.access`, if the call reads or writes a signal or a write index in a way that has an order.
void describeAccess(Step& step);

// What a wait for several signals has learnt of each signal that ended it.
std::vector<Access> readsOfWait(const Step& step);

inline ApiCall callOf(const Step& step) {
  return trace::recordedCall(describe(step.function), step.args, step.inputs, step.outcome.outputs);
}

inline bool timedOut(const Step& wait) {
  const Function& function = describe(wait.function);
  return function.has(Usage::Timeout) && !waitWasSatisfied(function, wait.args, wait.outcome.result);
}

// `use` completes "... after it was destroyed".
void noteUseAfterDestroy(Step& step, const Object& object, FunctionId function, const std::string& use);

bool succeeded(const Step& step);
// A failed call leaves no outputs. A status that is at odds with them has been altered, and must be found
// out.
inline bool reallyFailed(const Step& step) { return !succeeded(step) && step.outcome.outputs.empty(); }

// The object that argument `param` refers to, or null.
const ObjectPtr& objectAt(const Step& step, std::size_t param,
                          std::uint32_t offsetInPointee = Patch::kTheArgument);
inline const ObjectPtr& objectAt(const Step& step, Usage usage) {
  return objectAt(step, describe(step.function).indexOf(usage));
}

}  // namespace hsareplay::replay
