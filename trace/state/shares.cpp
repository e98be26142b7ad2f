// Which objects the process has exported to others or imported from them.
#include "trace/format/recorded_call.h"
#include "trace/format/share_name.h"
#include "trace/state/trace_state.h"

namespace hsareplay::trace {

void TraceState::share(const NestedEvent& returned) {
  const Function& function = describe(returned.event.function);
  const OpenCall& entry = *returned.entry;
  const ApiCall call = recordedCall(function, entry.args, entry.inputs, returned.event.data);
  const Usage subject = function.exports() ? Usage::Exported : Usage::Created;
  const Type type = function.typeOf(subject);
  const TracedMemory* memory = type == Type::Address ? findMemory(call.value(subject)) : nullptr;
  const TracedObject* object = find(type, memory != nullptr ? memory->base : call.value(subject));
  if (object == nullptr) return;

  TracedShare added{.key = shareKeyOf(returned.event, returned.id), .isOwner = function.exports()};
  if (type == Type::Signal) added.signal = object->handle;
  if (memory != nullptr) {
    added.address = memory->base;
    added.size = memory->size;
    added.offset = function.has(Usage::ShareOffset)
                       ? call.value(Usage::ShareOffset) - (call.value(subject) - memory->base)
                       : 0;
  }
  std::vector<TracedShare>& known = shares_[object->id];
  // An importer may pass the object on.
  if (!known.empty()) added.isOwner = known.front().isOwner;
  // An object has a name for each way of exporting it. Without names, each export would seem to be another
  // way.
  const bool isNamed = !shareNameIn(function, returned.event.data).empty();
  if (known.empty() || (isNamed && std::ranges::count(known, added.key, &TracedShare::key) == 0))
    known.push_back(added);
}

void TraceState::observeMapping(const OpenCall& call) {
  const Word address = call.args[0];
  const Word size = call.args[1];
  for (auto next = mappings_.lower_bound(address); next != mappings_.end() && next->first - address < size;)
    next = mappings_.erase(next);
  if (call.function == FunctionId::hsa_amd_vmem_map)
    mappings_[address] = {idOf<Type::VmemHandle>(call.args[3]).object, size, call.args[2]};
}

std::vector<TracedShare> TraceState::shares() const {
  std::vector<TracedShare> all;
  for (const auto& [object, known] : shares_)
    std::ranges::copy_if(known, std::back_inserter(all),
                         [](const TracedShare& one) { return one.signal != 0 || one.address != 0; });
  for (const auto& [address, mapping] : mappings_) {
    const auto known = shares_.find(mapping.handle);
    if (known == shares_.end()) continue;
    for (const TracedShare& one : known->second)
      all.push_back({one.key, 0, address, mapping.size, one.isOwner, mapping.offset});
  }
  return all;
}

}  // namespace hsareplay::trace
