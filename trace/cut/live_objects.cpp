#include "trace/cut/live_objects.h"

#include <algorithm>

#include "os/address_ranges.h"
#include "trace/format/pointees.h"

namespace hsareplay::trace {
namespace {

enum class Lasting : std::uint8_t { No, LastCall, EachCall };

// Of a call that neither creates nor destroys what it is about.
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
    case hsa_amd_vmem_set_access:
    case hsa_amd_register_system_event_handler: return Lasting::EachCall;
    default: return function.role == Role::LoadCode ? Lasting::EachCall : Lasting::No;
  }
}

bool isCooperativeQueue(const Event& entry) {
  constexpr Word kCooperative = 2;
  return (entry.function == FunctionId::hsa_queue_create ||
          entry.function == FunctionId::hsa_amd_queue_intercept_create) &&
         entry.words[2] == kCooperative;
}

}  // namespace

void LiveObjects::observe(const NestedEvent& nested) {
  const Event& event = nested.event;
  if (event.kind == Kind::Detail) return observeDetail(nested);
  if (event.kind != Kind::Return || event.origin == Origin::Runtime) return;
  const Function& function = describe(event.function);
  const bool isHot = function.role >= Role::Load && function.role <= Role::Copy;
  if (!isHot && function.succeeded(resultOf(event))) observeSuccess(nested);
}

void LiveObjects::observeSuccess(const NestedEvent& nested) {
  if (nested.event.function == FunctionId::hsa_init) {
    initializations_.push_back(keep(nested));
  } else if (nested.event.function == FunctionId::hsa_shut_down && !initializations_.empty()) {
    initializations_.pop_back();
    if (!initializations_.empty()) return;
    machine_.clear();
    objects_.clear();
    runtime_ = {};
  } else if (!destroy(*nested.entry) && !create(nested)) {
    set(nested);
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

LiveObjects::Object* LiveObjects::find(Type type, Word value) {
  const auto after = objects_.upper_bound({type, value});
  if (after == objects_.begin()) return nullptr;
  auto& [key, object] = *std::prev(after);
  return key.first == type && value - key.second < object.size ? &object : nullptr;
}

LiveObjects::RecordPtr LiveObjects::keep(const NestedEvent& returned) {
  const OpenCall& call = *returned.entry;
  const auto record = std::make_shared<Record>(
      Record{returned.id, call.tap, {KeptEvent::entryOf(call), KeptEvent(returned.event)}});
  const Function& function = describe(call.function);
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    const bool isObject = param.form == Form::Value && (isHandle(param.type) || param.type == Type::Address);
    if (const Object* object = isObject ? find(param.type, call.args[i]) : nullptr)
      record->needs.insert(record->needs.end(), object->makers.begin(), object->makers.end());
  }
  latest_[call.thread].call = record;
  return record;
}

// Another thread may have been given the handle before this call returned, so only what is older goes.
bool LiveObjects::destroy(const OpenCall& call) {
  const Function& function = describe(call.function);
  std::optional<Type> type;
  if (function.arity > 0 && function.storage[0].lifetime == Lifetime::Destroyed)
    type = function.storage[0].type;
  if (function.role == Role::Unlock) type = kLock;
  if (function.id == FunctionId::hsa_amd_vmem_unmap) type = kMapping;
  if (function.id == FunctionId::hsa_amd_vmem_handle_release) type = Type::VmemHandle;
  const auto found = type ? objects_.find({*type, call.args[0]}) : objects_.end();
  if (found == objects_.end()) return type.has_value();
  auto& [size, makers, settings] = found->second;
  if (type == kLock) {
    const auto oldest = std::ranges::find(makers, call.tap, &Record::tap);
    if (oldest != makers.end()) makers.erase(oldest);
  } else {
    std::erase_if(makers, [&](const RecordPtr& maker) {
      return maker->id < call.id && !isCooperativeQueue(maker->events.front().view());
    });
    std::erase_if(settings, [&](const auto& setting) { return setting.second->id < call.id; });
  }
  if (makers.empty()) objects_.erase(found);
  return true;
}

bool LiveObjects::create(const NestedEvent& nested) {
  const OpenCall& call = *nested.entry;
  const Function& function = describe(call.function);
  std::optional<Key> key;
  Word size = 1;
  if (function.role == Role::Lock) {
    key = {kLock, call.args[0]};
  } else if (function.id == FunctionId::hsa_amd_vmem_map) {
    key = {kMapping, call.args[0]};
  } else if (const auto made = std::ranges::find(function.params(), Lifetime::Created, &Param::lifetime);
             made != function.params().end() && lastingOf(function) == Lasting::No) {
    key = {made->type,
           elementOf(Pointees::outputs(function, nested.event.data)[made - function.params().begin()],
                     made->type)};
    if (made->type == Type::Address) size = made->length(call.args);
  }
  if (!key) return false;
  const RecordPtr record = keep(nested);
  Object& object = objects_[*key];
  object.size = size;
  // Every request for an agent's cooperative queue returns the same one.
  if (!isCooperativeQueue(record->events.front().view()) ||
      std::ranges::count(object.makers, call.tap, &Record::tap) == 0)
    object.makers.push_back(record);
  return true;
}

void LiveObjects::set(const NestedEvent& nested) {
  const OpenCall& call = *nested.entry;
  const Function& function = describe(call.function);
  const Lasting lasting = lastingOf(function);
  if (lasting == Lasting::No) return;
  const Type first = function.storage[0].type;
  Object* object = function.id == FunctionId::hsa_amd_agents_allow_access
                       ? find(Type::Address, call.args[function.indexOf("ptr")])
                   : function.id == FunctionId::hsa_amd_vmem_set_access ? find(kMapping, call.args[0])
                   : isHandle(first)                                    ? find(first, call.args[0])
                                                                        : &runtime_;
  if (object == nullptr) return;
  Word which = indexOf(function.id) * 2 + static_cast<Word>(call.tap);
  // A reader's handle is reused, so each load counts, whatever its arguments.
  if (function.role == Role::LoadCode) which ^= number(nested.id) << 16;
  if (lasting == Lasting::EachCall)
    which = XXH3_64bits_withSeed(call.args.data(), function.arity * sizeof(Word),
                                 XXH3_64bits_withSeed(call.inputs.data(), call.inputs.size(), which));
  object->settings[which] = keep(nested);
}

void LiveObjects::restate(const EventSink& sink) const {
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
