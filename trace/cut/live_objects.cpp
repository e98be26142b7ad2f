#include "trace/cut/live_objects.h"

#include <algorithm>

namespace hsareplay::trace {
namespace {

enum class Lasting : std::uint8_t { No, LastCall, EachCall };

// Which calls of a function have a lasting effect on an object that they neither create nor destroy.
Lasting lastingOf(const Function& function) {
  using enum FunctionId;
  switch (function.id) {
    case hsa_queue_inactivate:
    case hsa_amd_queue_set_priority:
    case hsa_amd_queue_cu_set_mask:
    case hsa_amd_profiling_set_profiler_enabled:
    case hsa_amd_profiling_async_copy_enable:
    case hsa_amd_signal_value_pointer:
    case hsa_executable_freeze: return Lasting::LastCall;
    case hsa_executable_global_variable_define:
    case hsa_executable_agent_global_variable_define:
    case hsa_executable_readonly_variable_define:
    case hsa_code_object_get_symbol:
    case hsa_code_object_get_symbol_from_name:
    case hsa_amd_agents_allow_access:
    case hsa_amd_vmem_map:
    case hsa_amd_vmem_set_access:
    case unknown_function:  // Whatever it did may last.
    case hsa_amd_register_system_event_handler: return Lasting::EachCall;
    default: return function.role == Role::LoadCode || function.exports() ? Lasting::EachCall : Lasting::No;
  }
}

}  // namespace

void LiveObjects::observe(const NestedEvent& nested, const TraceState& state) {
  const Event& event = nested.event;
  for (const TracedObject& destroyed : state.destroyedBy(nested.id)) objects_.erase(destroyed.id);
  if (event.kind == Kind::Detail) return observeDetail(nested);
  if (event.kind != Kind::Return || event.origin == Origin::Runtime) return;
  const Function& function = describe(event.function);
  if (!accessesSignalOrIndex(function.role) && function.succeeded(resultOf(event)))
    observeSuccess(nested, state);
}

void LiveObjects::observeSuccess(const NestedEvent& nested, const TraceState& state) {
  const OpenCall& call = *nested.entry;
  if (call.function == FunctionId::hsa_init) {
    initializations_.push_back(keep(nested, state));
  } else if (call.function == FunctionId::hsa_shut_down && !initializations_.empty()) {
    initializations_.pop_back();
    if (!initializations_.empty()) return;
    machine_.clear();
    objects_.clear();
    runtime_ = {};
  } else if (call.function == FunctionId::hsa_amd_vmem_handle_release) {
    // A mapping that still uses the handle keeps its creation among its needs.
    const TracedObject* released = state.find(Type::VmemHandle, call.args[0]);
    if (released != nullptr && released->created < call.id) objects_.erase(released->id);
  } else if (call.function == FunctionId::hsa_amd_vmem_unmap) {
    if (Object* reserved = find(Type::Address, call.args[0], state))
      std::erase_if(reserved->settings, [&](const auto& setting) {
        return setting.second->id < call.id &&
               setting.second->events.front().view().words[0] - call.args[0] < call.args[1];
      });
  } else if (call.function == FunctionId::hsa_queue_destroy) {
    // Only a cooperative queue outlives this call. It has one creation for each of its users.
    const TracedObject* traced = state.find(Type::Queue, call.args[0]);
    if (Object* shared =
            traced != nullptr && traced->isCooperative ? find(Type::Queue, call.args[0], state) : nullptr) {
      const auto user = std::ranges::find(shared->makers, call.tap, &Record::tap);
      if (user != shared->makers.end()) shared->makers.erase(user);
    }
  } else if (lastingOf(describe(call.function)) != Lasting::No) {
    set(nested, state);
  } else if (const std::span created = state.introducedBy(nested.id); !created.empty()) {
    const RecordPtr record = keep(nested, state);
    std::vector<RecordPtr>& makers = objects_[created[0].id].makers;
    if (created[0].isCooperative || std::ranges::count(makers, call.tap, &Record::tap) == 0)
      makers.push_back(record);
  }
}

void LiveObjects::observeDetail(const NestedEvent& nested) {
  const Event& event = nested.event;
  const auto alone = [&] {
    return std::make_shared<Record>(Record{nested.id, event.tap, {KeptEvent(event)}});
  };
  if (factOf<fb::ThreadEnd>(event) != nullptr) {
    threads_.erase(event.thread);
    latest_.erase(event.thread);
    return;
  }
  Latest& latest = latest_[event.thread];
  const auto* content = factOf<fb::Content>(event);
  if (content != nullptr)
    latest.code = content->kind() == fb::Contents::Code ? std::optional(KeptEvent(event)) : std::nullopt;
  if (factOf<fb::ThreadStart>(event) != nullptr) {
    threads_.emplace(event.thread, event);
  } else if (factOf<fb::Entity>(event) != nullptr || factOf<fb::Module>(event) != nullptr ||
             factOf<fb::Wrapped>(event) != nullptr || factOf<fb::Exiting>(event) != nullptr) {
    machine_.push_back(alone());
  } else if (const auto* blob = factOf<fb::Blob>(event); blob != nullptr && latest.code) {
    std::vector<KeptEvent>& events = codeBlobs_.emplace_back(alone())->events;
    if (blob->offset() == 0) events.insert(events.begin(), *latest.code);
  } else if (factOf<fb::QueueInfo>(event) != nullptr || factOf<fb::CodeObject>(event) != nullptr ||
             (content != nullptr && latest.code)) {
    if (const RecordPtr call = latest.call.lock()) call->events.emplace_back(event);
  }
}

LiveObjects::Object* LiveObjects::find(Type type, Word value, const TraceState& state) {
  const TracedMemory* memory = type == Type::Address ? state.findMemory(value) : nullptr;
  const TracedObject* object = isHandle(type) ? state.find(type, value) : nullptr;
  const auto found = objects_.find(memory != nullptr   ? memory->id
                                   : object != nullptr ? object->id
                                                       : ObjectId::None);
  return found != objects_.end() ? &found->second : nullptr;
}

LiveObjects::RecordPtr LiveObjects::keep(const NestedEvent& returned, const TraceState& state) {
  const OpenCall& call = *returned.entry;
  const auto record = std::make_shared<Record>(
      Record{returned.id, call.tap, {KeptEvent(call.entry()), KeptEvent(returned.event)}});
  const Function& function = describe(call.function);
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (const Object* object = param.form == Form::Value ? find(param.type, call.args[i], state) : nullptr)
      record->needs.insert(record->needs.end(), object->makers.begin(), object->makers.end());
  }
  latest_[call.thread].call = record;
  return record;
}

void LiveObjects::set(const NestedEvent& nested, const TraceState& state) {
  const OpenCall& call = *nested.entry;
  const Function& function = describe(call.function);
  const std::size_t subject = function.id == FunctionId::hsa_amd_agents_allow_access ? function.indexOf("ptr")
                              : function.exports() ? function.indexOf(Usage::Exported)
                                                   : 0;
  const Type type = function.storage[subject].type;
  Object* object =
      isHandle(type) || type == Type::Address ? find(type, call.args[subject], state) : &runtime_;
  if (object == nullptr) return;
  Word which = indexOf(function.id) * 2 + static_cast<Word>(call.tap);
  // A reader's handle is reused, so each load counts, whatever its arguments.
  if (function.role == Role::LoadCode) which ^= number(nested.id) << 16;
  if (lastingOf(function) == Lasting::EachCall)
    which = XXH3_64bits_withSeed(call.args.data(), function.arity * sizeof(Word),
                                 XXH3_64bits_withSeed(call.inputs.data(), call.inputs.size(), which));
  object->settings[which] = keep(nested, state);
}

void LiveObjects::restate(const std::function<void(const Event&)>& sink) const {
  std::map<EventId, const Record*> records;
  std::vector<const Record*> toVisit;
  const auto add = [&](const auto& list) {
    for (const auto& record : list) toVisit.push_back(record.get());
  };
  const auto addObject = [&](const Object& object) {
    add(object.makers);
    for (const auto& [which, setting] : object.settings) toVisit.push_back(setting.get());
  };
  add(initializations_);
  add(machine_);
  add(codeBlobs_);
  addObject(runtime_);
  for (const auto& [key, object] : objects_) addObject(object);
  while (!toVisit.empty()) {
    const Record* record = toVisit.back();
    toVisit.pop_back();
    if (records.emplace(record->id, record).second) add(record->needs);
  }

  for (const auto& [thread, start] : threads_) {
    Event event = start.view();
    event.time = 0;
    sink(event);
  }
  for (const auto& [id, record] : records) {
    for (const KeptEvent& kept : record->events) {
      Event event = kept.view();
      event.thread = {};
      sink(event);
    }
  }
}

}  // namespace hsareplay::trace
