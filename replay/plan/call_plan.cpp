#include "replay/plan/call_plan.h"

#include <fmt/core.h>

#include "rocm/api/value_text.h"
#include "rocm/images.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

bool referToHandle(Step& step, const ObjectMap& objects, std::size_t param, Type type, Word handle,
                   std::uint32_t offsetInPointee = Patch::kTheArgument) {
  const ObjectPtr& object = objects.find(type, handle);
  if (object) refer(step, param, object, 0, offsetInPointee);
  if (const ObjectPtr& gone = object ? kNoObject : objects.lastNamed(type, handle))
    noteUseAfterDestroy(step, *gone, step.function,
                        "is passed to " + std::string(describe(step.function).name));
  return object || handle == 0;
}

void resolveStructures(Step& step, ObjectMap& objects, const Pointees& inputs) {
  using enum FunctionId;
  if (isOneOf<hsa_amd_svm_attributes_set, hsa_amd_svm_attributes_get, hsa_amd_vmem_set_access>(
          step.function)) {
    // The third parameter is a list of pairs whose second word may be an agent.
    for (std::uint32_t index = 1; index < inputs[2].size() / sizeof(Word); index += 2)
      referToHandle(step, objects, 2, Type::Agent, elementOf(inputs[2], Type::Agent, index),
                    index * sizeof(Word));
  }
  const Function& function = describe(step.function);
  if (!function.copiesRectangle() && !function.copiesList()) return;
  const ApiCall call = callOf(step);
  for (std::uint32_t i = 0; i < copyCount(call); ++i) {
    const auto [to, from, bytes] = copiedMemory(call, i);
    referToMemory(step, objects, function.indexOf(Usage::Destination), to.address, to.size, i * sizeof(Word));
    referToMemory(step, objects, function.indexOf(Usage::Source), from.address, from.size, i * sizeof(Word));
  }
}

template <class Structure>
Structure structureAt(const Step& step, std::string_view param) {
  const Function& function = describe(step.function);
  const Bytes recorded = Pointees::inputs(function, step.inputs)[function.indexOf(param)];
  std::array<std::uint8_t, sizeof(Structure)> bytes{};
  std::copy_n(recorded.begin(), std::min(recorded.size(), bytes.size()), bytes.begin());
  return std::bit_cast<Structure>(bytes);
}

// Of the image that a call creates, or of the program's memory that it imports from or exports to. A tiled
// image is larger than this, but only its GPU knows by how much.
ImageLayout imageLayoutOf(const Step& step, const ObjectMap& objects) {
  const Function& function = describe(step.function);
  const auto argument = [&](std::string_view param) { return step.args[function.indexOf(param)]; };
  if (function.id == FunctionId::hsa_ext_image_create)
    return structureAt<ImageDescriptor>(step, "image_descriptor").layout();
  if (function.creates(Type::Image))
    return structureAt<ImageDescriptor>(step, "image_descriptor")
        .layout(argument("row_pitch"), argument("slice_pitch"));
  const ObjectPtr& image = objects.find(
      Type::Image, argument(function.id == FunctionId::hsa_ext_image_import ? "dst_image" : "src_image"));
  const auto [width, height, depth] = structureAt<ImageRegion>(step, "image_region").range;
  return {image ? image->size : 0, {width, height, depth}, argument("row_pitch"), argument("slice_pitch")};
}

void resolveAddress(Step& step, ObjectMap& objects, const Function& function, std::size_t i) {
  const Param& param = function.storage[i];
  const Word address = step.args[i];
  // The size of an export may have been rounded up to pages.
  const Word bytes = function.table == Table::Image ? imageLayoutOf(step, objects).bytes()
                     : param.lengthParam == Param::kNone || function.exports()
                         ? 1
                         : saturatingMultiplyAdd(step.args[param.lengthParam], param.multiplier, 0);
  // Which of an address's locks an unlock ends has to be known at its entry, so it takes effect there.
  if (const ObjectPtr locked = function.role == Role::Unlock ? objects.observe(step) : nullptr) {
    step.destroys = locked->hostView ? locked->hostView : locked;
    refer(step, i, step.destroys);
  } else if (function.role == Role::Lock && address != 0 && succeeded(step)) {
    // The player allocates the range, which is neither used nor bound until then.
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
    if (param.usage == Usage::Destroyed && succeeded(step)) step.destroys = objectAt(step, i);
  }
  if (!function.valuesOnly) resolveStructures(step, objects, inputs);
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
    // A query can return a handle that nothing else describes, and whose end the trace does not show. Such a
    // handle is bound anew each time.
    const TracedObject* traced = objects.state().find(param.type, recorded);
    if (objects.find(param.type, recorded) &&
        (param.usage == Usage::Created ? traced != nullptr && traced->isCooperative
                                       : traced != nullptr || param.type == Type::Pool))
      continue;
    const ObjectPtr object =
        makeObject(param.type, recorded, param.type == Type::Address ? createdBytes(callOf(step)) : 0);
    step.bindings.push_back({static_cast<std::uint8_t>(i), object});
    if (param.type == Type::Image) object->size = imageLayoutOf(step, objects).elementBytes;
    if (param.type == Type::Signal)
      object->model.value = object->model.lastWritten =
          asSigned(function.argument(step.args, Usage::InitialValue));
    if (param.type != Type::SignalGroup) continue;
    for (const Patch& patch : step.patches) {
      if (patch.param == function.indexOf(Usage::Members)) object->members.push_back(patch.object);
    }
  }
}

void commitObjects(const Step& step, ObjectMap& objects) {
  if (describe(step.function).role != Role::Unlock) objects.observe(step);
  if (!step.bindings.empty()) objects.bind(step);
  for (const Binding& binding : step.bindings) {
    binding.object->created = callSiteOf(step, step.function);
    binding.object->ordinal = step.outcome.ordinal;
  }
  if (const ObjectPtr& signal = objectAt(step, 0);
      signal && step.function == FunctionId::hsa_amd_signal_value_pointer)
    signal->exposed = signal->exposed || (succeeded(step) && !signal->isPaired);
}

std::vector<Access> readsOfWait(const Step& step) {
  std::vector<Access> reads;
  if (!succeeded(step)) return reads;
  const Function& function = describe(step.function);
  const ObjectPtr& group = objectAt(step, Usage::Awaited);
  std::vector<Word> members;
  if (group) std::ranges::transform(group->members, std::back_inserter(members), &Object::recorded);
  for (const auto& [index, awaited, value] : seenSignals(callOf(step), step.outcome.result, members)) {
    const ObjectPtr& signal = group ? group->members[index]
                                    : objectAt(step, function.indexOf(Usage::Awaited),
                                               static_cast<std::uint32_t>(index * sizeof(Word)));
    // Without the value, the nearest one that ends the wait will do.
    const bool endsBelow = isOneOf<Condition::Less, Condition::NotEqual>(awaited.condition);
    const Value nearest = asSigned(asWord(awaited.operand) - (endsBelow ? 1 : 0));
    if (signal)
      reads.push_back({.object = signal,
                       .role = function.role,
                       .seen = value.value_or(nearest),
                       .awaited = {{awaited.condition, awaited.operand}}});
  }
  return reads;
}

void describeAccess(Step& step) {
  const Function& function = describe(step.function);
  Access& access = step.access;
  access.role = function.role;
  // A wait for any of several counts as a wait for the one that ended it.
  if (function.role == Role::WaitAny) {
    for (Access& read : readsOfWait(step)) access = std::move(read);
  }
  if (waitsForSeveral(function.role)) return;
  if (step.outcome.returned && function.result != Type::Void) access.seen = asSigned(step.outcome.result);

  if (function.role == Role::Wait) {
    access.awaited = {asCondition(function.argument(step.args, Usage::Condition)),
                      asSigned(function.argument(step.args, Usage::Operand))};
    if (!access.seen || !holds(access.awaited->first, *access.seen, access.awaited->second)) return;
  } else if (writesSignal(function.role) || writesIndex(function.role)) {
    access.operand = asSigned(operandOfWrite(function, step.args));
    access.expected = asSigned(expectedByWrite(step.args));
  } else if (function.role != Role::Load || !access.seen) {
    return;
  }
  const ObjectPtr& object = objectAt(step, 0);
  if (object && !object->queue) access.object = object;
}

}  // namespace hsareplay::replay
