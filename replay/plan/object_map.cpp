#include "replay/plan/object_map.h"

#include "os/address_ranges.h"

namespace hsareplay::replay {

using namespace trace;

ObjectPtr makeObject(Type type, Word recorded, Word size) {
  auto object = std::make_shared<Object>();
  object->type = type;
  object->recorded = recorded;
  object->size = size;
  return object;
}

const ObjectPtr& ObjectMap::lastNamed(Type type, Word handle) const {
  const auto& handles = handles_[slotOf(type)];
  const auto found = handles.find(handle);
  return found == handles.end() ? kNoObject : found->second;
}

const ObjectPtr& ObjectMap::findMemory(Word address, Word bytes) {
  for (const ObjectPtr* recent : recentMemory_) {
    if (recent != nullptr && liesWithin(address, bytes, (*recent)->recorded, (*recent)->size)) return *recent;
  }
  const TracedMemory* traced = state_.findMemory(address, bytes);
  const auto found = traced != nullptr ? memory_.find(traced->id) : memory_.end();
  if (found == memory_.end()) return kNoObject;
  const ObjectPtr& memory = found->second;
  // Locked ranges may overlap, so only TraceState can choose among them.
  if (memory->hostView) return memory->recorded == traced->base ? memory : memory->hostView;
  recentMemory_ = {&memory, recentMemory_[0]};
  return memory;
}

std::vector<ObjectPtr> ObjectMap::all(Type type) const {
  std::vector<ObjectPtr> objects;
  for (const auto& [handle, object] : handles_[slotOf(type)]) {
    if (!object->destroyed) objects.push_back(object);
  }
  std::ranges::sort(objects, {}, &Object::recorded);
  return objects;
}

// The steps are one view of the trace, which has each call once, so all are given as the upper tap's.
ObjectPtr ObjectMap::observe(const Step& step) {
  const bool isFact = step.kind == StepKind::Fact;
  const Event event{.kind = isFact ? Kind::Detail : Kind::Return,
                    .function = step.function,
                    .words = std::span(&step.outcome.result, 1),
                    .data = isFact ? step.inputs : step.outcome.outputs};
  if (!TraceState::changesObjects(event) || !(isFact || step.outcome.returned)) return nullptr;
  const OpenCall entry{.id = step.event, .function = step.function, .args = step.args, .inputs = step.inputs};
  const EventId id = isFact ? step.event : step.outcome.event;
  state_.observe({event, id, &entry, nullptr, 0});
  recentMemory_ = {};
  if (const auto* entity = factOf<fb::Entity>(event);
      entity != nullptr && static_cast<Domain>(entity->domain()) == Domain::System) {
    for (auto& handles : handles_) handles.clear();
    memory_.clear();
  }
  ObjectPtr freed;
  for (const TracedObject& ended : state_.destroyedBy(id)) {
    if (const auto memory = memory_.extract(ended.id)) freed = memory.mapped();
    if (const ObjectPtr& object = find(ended.type, ended.handle)) {
      object->destroyed = callSiteOf(step, step.function);
      object->model.armed.clear();
    }
  }
  return freed;
}

void ObjectMap::bind(const Step& step) {
  // Memory is what a call has introduced, or else that of the symbol which is bound just before it.
  const std::span introduced = state_.introducedBy(step.outcome.event);
  ObjectId id = step.kind == StepKind::Call && !introduced.empty() ? introduced.front().id : ObjectId::None;
  for (const auto& [param, object] : step.bindings) {
    if (object->type == Type::Symbol) id = state_.idOf<Type::Symbol>(object->recorded).object;
    if (object->type != Type::Address) {
      handles_[slotOf(object->type)][object->recorded] = object;
    } else if (id != ObjectId::None) {
      // A lock binds the host's view, and then the GPU's.
      object->hostView = std::exchange(memory_[id], object);
    }
  }
}

}  // namespace hsareplay::replay
