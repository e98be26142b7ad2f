#include "replay/plan/call_plan.h"

#include <fmt/core.h>

#include "rocm/api/attributes.h"
#include "rocm/api/copy_extent.h"
#include "trace/format/pointees.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

constexpr Word kCooperativeQueue = 2;

bool referToHandle(Step& step, const ObjectMap& objects, std::size_t param, Type type, Word handle,
                   std::uint32_t offsetInPointee = Patch::kTheArgument) {
  const ObjectPtr& object = objects.find(type, handle);
  if (object) refer(step, param, object, 0, offsetInPointee);
  if (const ObjectPtr& gone = object ? kNoObject : objects.findDestroyed(type, handle))
    noteUseAfterDestroy(step, *gone, step.function,
                        "is passed to " + std::string(describe(step.function).name));
  return object || handle == 0;
}

// Its offset is the next parameter.
void resolveRectangle(Step& step, ObjectMap& objects, const Pointees& inputs, std::size_t param) {
  const Word bytes =
      bytesUpToRectangle(inputs[param], inputs[param + 1], inputs[describe(step.function).indexOf("range")]);
  referToMemory(step, objects, param, elementOf(inputs[param], Type::U64), bytes, 0);
}

// Lists of pairs whose second word may be an agent.
void resolveAgentPairs(Step& step, const ObjectMap& objects, const Pointees& inputs, std::size_t param) {
  for (std::uint32_t index = 1; index < inputs[param].size() / sizeof(Word); index += 2)
    referToHandle(step, objects, param, Type::Agent, elementOf(inputs[param], Type::Agent, index),
                  index * sizeof(Word));
}

void resolveStructures(Step& step, ObjectMap& objects, const Pointees& inputs) {
  switch (step.function) {
    case FunctionId::hsa_amd_memory_async_copy_rect:
      resolveRectangle(step, objects, inputs, 0);
      resolveRectangle(step, objects, inputs, 2);
      break;
    case FunctionId::hsa_amd_svm_attributes_set:
    case FunctionId::hsa_amd_svm_attributes_get:
    case FunctionId::hsa_amd_vmem_set_access: resolveAgentPairs(step, objects, inputs, 2); break;
    default: break;
  }
}

void resolveAddress(Step& step, ObjectMap& objects, const Function& function, std::size_t i) {
  const Param& param = function.storage[i];
  const Word address = step.args[i];
  const Word bytes =
      param.lengthParam == Param::kNone ? 1 : multiplyAdd(step.args[param.lengthParam], param.multiplier, 0);
  if (const ObjectPtr host = function.role == Role::Unlock ? objects.takeLock(address) : nullptr) {
    refer(step, i, host);
    step.destroys = host;
  } else if (function.role == Role::Lock && address != 0 && succeeded(step)) {
    // The player gives it memory. It is neither used nor bound before that.
    step.bindings.push_back({static_cast<std::uint8_t>(i), makeObject(Type::Address, address, bytes)});
  } else {
    referToMemory(step, objects, i, address, bytes);
  }
}

}  // namespace

void noteUseAfterDestroy(Step& step, const Object& object, FunctionId function, const std::string& use) {
  const std::string name = object.ordinal ? fmt::format("{}#{}", nameOf(object.type), *object.ordinal)
                                          : fmt::format("the {} {:#x}", nameOf(object.type), object.recorded);
  protocol::Violation violation{
      "use-after-destroy", fmt::format("{} {} after it was destroyed", name, use), {}};
  if (object.created) violation.steps.push_back({"created", object.created});
  violation.steps.insert(violation.steps.end(),
                         {{"destroyed", object.destroyed}, {"used", callSiteOf(step, function)}});
  step.violation = std::make_shared<const protocol::Violation>(std::move(violation));
}

bool succeeded(const Step& step) {
  return step.outcome.returned && describe(step.function).succeeded(step.outcome.result);
}

const ObjectPtr& objectAt(const Step& step, std::size_t param, std::uint32_t offsetInPointee) {
  for (const Patch& patch : step.patches) {
    if (patch.param == param && patch.offsetInPointee == offsetInPointee) return patch.object;
  }
  return kNoObject;
}

void refer(Step& step, std::size_t param, const ObjectPtr& object, Word offset,
           std::uint32_t offsetInPointee) {
  step.patches.push_back({static_cast<std::uint8_t>(param), offsetInPointee, object, offset});
  if (object) ++object->uses;
}

void referToMemory(Step& step, ObjectMap& objects, std::size_t param, Word address, Word bytes,
                   std::uint32_t offsetInPointee) {
  if (address == 0) return;
  const ObjectPtr& memory = objects.findMemory(address, bytes);
  refer(step, param, memory, memory ? address - memory->recorded : bytes, offsetInPointee);
}

bool resolveArguments(Step& step, ObjectMap& objects) {
  const Function& function = describe(step.function);
  const Pointees inputs = Pointees::inputs(function, step.inputs);
  bool known = true;
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.form == Form::Value && param.type == Type::Address) {
      resolveAddress(step, objects, function, i);
    } else if (param.form == Form::Value && isHandle(param.type)) {
      known = referToHandle(step, objects, i, param.type, step.args[i]) && known;
    } else if (param.form == Form::Input && isHandle(param.type)) {
      for (std::uint32_t index = 0; index < inputs[i].size() / sizeof(Word); ++index)
        known = referToHandle(step, objects, i, param.type, elementOf(inputs[i], param.type, index),
                              index * sizeof(Word)) &&
                known;
    }
    if (param.lifetime == Lifetime::Destroyed && succeeded(step)) step.destroys = objectAt(step, i);
  }
  if (function.kind == Class::HandWritten) resolveStructures(step, objects, inputs);
  if (step.destroys) step.usesBefore = step.destroys->uses - 1;
  return known;
}

void prepareOutputs(Step& step, const ObjectMap& objects) {
  if (step.outcome.outputs.empty()) return;
  const Function& function = describe(step.function);
  const Pointees outputs = Pointees::outputs(function, step.outcome.outputs);
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.check != Check::Mapped || outputs[i].empty() || step.args[i] == 0) continue;
    const Word recorded = elementOf(outputs[i], param.type);
    if (param.lifetime != Lifetime::Created && objects.find(param.type, recorded)) continue;
    // Every request for an agent's cooperative queue returns the same one.
    if (const ObjectPtr& queue = objects.find(Type::Queue, recorded);
        param.type == Type::Queue && queue && queue->permanent)
      continue;
    const ObjectPtr object =
        makeObject(param.type, recorded, param.type == Type::Address ? param.length(step.args) : 0);
    step.bindings.push_back({static_cast<std::uint8_t>(i), object});
    if (param.type == Type::Signal) object->model.value = object->model.lastWritten = asSigned(step.args[0]);
    if (param.type != Type::SignalGroup) continue;
    for (const Patch& patch : step.patches) {
      if (patch.param == function.indexOf("signals")) object->members.push_back(patch.object);
    }
  }
}

void commitObjects(const Step& step, ObjectMap& objects) {
  const Function& function = describe(step.function);
  if (step.destroys && !step.destroys->permanent)
    objects.remove(step.destroys, callSiteOf(step, step.function));
  if (function.role == Role::Lock) {
    if (step.bindings.size() == 2) objects.addLock(step.bindings[0].object, step.bindings[1].object);
    return;
  }
  for (const Binding& binding : step.bindings) {
    objects.add(binding.object);
    binding.object->created = callSiteOf(step, step.function);
    binding.object->ordinal = step.outcome.ordinal;
    const ObjectPtr& first = objectAt(step, 0);
    if (first && first->type == Type::Executable) first->members.push_back(binding.object);
    binding.object->permanent = binding.object->type == Type::Queue && step.args[2] == kCooperativeQueue;
  }
  if (const ObjectPtr& signal = objectAt(step, 0);
      signal && step.function == FunctionId::hsa_amd_signal_value_pointer)
    signal->exposed = signal->exposed || succeeded(step);
}

namespace {

// A wait for any of several counts as a wait for the one that ended it.
void describeWaitAny(Step& step) {
  if (!succeeded(step)) return;
  const Function& function = describe(step.function);
  const Pointees inputs = Pointees::inputs(function, step.inputs);
  const Pointees outputs = Pointees::outputs(function, step.outcome.outputs);
  const bool onGroup = function.storage[0].type == Type::SignalGroup;
  Word index = step.outcome.result;
  ObjectPtr signal;
  if (const ObjectPtr& group = objectAt(step, 0); onGroup && group) {
    const Word recorded = elementOf(outputs[function.indexOf("signal")], Type::Signal);
    const auto member = std::ranges::find(group->members, recorded, &Object::recorded);
    index = static_cast<Word>(member - group->members.begin());
    if (member != group->members.end()) signal = *member;
  } else if (!onGroup && index < step.args[0]) {
    signal = objectAt(step, 1, static_cast<std::uint32_t>(index * sizeof(Word)));
  }
  if (!signal) return;
  const std::size_t conditions = function.indexOf("conditions");
  const Condition condition = asCondition(elementOf(inputs[conditions], Type::Condition, index));
  const Value operand = asSigned(elementOf(inputs[conditions + 1], Type::I64, index));
  const Bytes seen = outputs[function.arity - 1];
  step.access.object = signal;
  step.access.awaited = {condition, operand};
  // Without the value, the nearest one that ends the wait will do.
  const Word nearest =
      asWord(operand) - (condition == Condition::Less || condition == Condition::NotEqual ? 1 : 0);
  step.access.seen = asSigned(seen.empty() ? nearest : elementOf(seen, Type::I64));
}

}  // namespace

void describeAccess(Step& step) {
  const Function& function = describe(step.function);
  Access& access = step.access;
  access.role = function.role;
  if (function.role == Role::WaitAny) return describeWaitAny(step);
  if (step.outcome.returned && function.result != Type::Void) access.seen = asSigned(step.outcome.result);

  if (function.role == Role::Wait) {
    access.awaited = {asCondition(step.args[1]), asSigned(step.args[2])};
    if (!access.seen || !holds(access.awaited->first, *access.seen, access.awaited->second)) return;
  } else if (writesSignal(function.role) || writesIndex(function.role)) {
    access.operand = asSigned(step.args[function.arity - 1]);
    access.expected = asSigned(step.args[1]);
  } else if (function.role != Role::Load || !access.seen) {
    return;
  }
  const ObjectPtr& object = objectAt(step, 0);
  if (object && !object->queue) access.object = object;
}

}  // namespace hsareplay::replay
