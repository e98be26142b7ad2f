#include "replay/plan/object_map.h"

#include "os/address_ranges.h"

namespace hsareplay::replay {
namespace {

bool holds(const Object& memory, Word address, Word bytes) {
  return liesWithin(address, bytes, memory.recorded, memory.size);
}

void eraseExactly(std::multimap<Word, ObjectPtr>& map, const ObjectPtr& object) {
  const auto [first, last] = map.equal_range(object->recorded);
  const auto found = std::find_if(first, last, [&](const auto& entry) { return entry.second == object; });
  if (found != last) map.erase(found);
}

}  // namespace

ObjectPtr makeObject(Type type, Word recorded, Word size) {
  auto object = std::make_shared<Object>();
  object->type = type;
  object->recorded = recorded;
  object->size = size;
  return object;
}

const ObjectPtr& ObjectMap::find(Type type, Word handle) const {
  const Handles& handles = handles_[slotOf(type)];
  const auto found = handles.find(handle);
  return found == handles.end() ? kNoObject : found->second;
}

const ObjectPtr& ObjectMap::findDestroyed(Type type, Word handle) const {
  const Handles& handles = destroyed_[slotOf(type)];
  const auto found = handles.find(handle);
  return found == handles.end() || find(type, handle) ? kNoObject : found->second;
}

const ObjectPtr& ObjectMap::findMemory(Word address, Word bytes) {
  const auto holdsRange = [&](const ObjectPtr& memory) { return holds(*memory, address, bytes); };
  if (const auto found = entryAtOrBelow(memory_, address);
      found != memory_.end() && holdsRange(found->second))
    return found->second;
  const auto view = nearestEntry(lockedViews_, address, longestLock_, holdsRange);
  return view != lockedViews_.end() ? view->second : kNoObject;
}

std::vector<ObjectPtr> ObjectMap::all(Type type) const {
  std::vector<ObjectPtr> objects;
  for (const auto& [handle, object] : handles_[slotOf(type)]) objects.push_back(object);
  std::ranges::sort(objects, {}, &Object::recorded);
  return objects;
}

void ObjectMap::add(const ObjectPtr& object) {
  if (object->type != Type::Address) {
    handles_[slotOf(object->type)][object->recorded] = object;
    return;
  }
  auto next = memory_.lower_bound(object->recorded);
  if (next != memory_.begin() && holds(*std::prev(next)->second, object->recorded, 1)) --next;
  while (next != memory_.end() &&
         (next->first <= object->recorded || next->first - object->recorded < object->size))
    next = memory_.erase(next);
  memory_[object->recorded] = object;
}

void ObjectMap::remove(const ObjectPtr& object, const protocol::CallSite& site) {
  const auto eraseFrom = [](auto& map, const ObjectPtr& victim) {
    const auto found = map.find(victim->recorded);
    if (found != map.end() && found->second == victim) map.erase(found);
  };
  const auto erase = [&](const ObjectPtr& victim) {
    victim->destroyed = site;
    // Addresses are reused unseen, and a virtual memory handle counts references.
    if (victim->type != Type::Address && victim->type != Type::VmemHandle)
      destroyed_[slotOf(victim->type)][victim->recorded] = victim;
    victim->type == Type::Address ? eraseFrom(memory_, victim)
                                  : eraseFrom(handles_[slotOf(victim->type)], victim);
  };
  erase(object);
  if (object->type != Type::SignalGroup) std::ranges::for_each(std::exchange(object->members, {}), erase);
  object->model.armed.clear();
}

void ObjectMap::addLock(const ObjectPtr& host, const ObjectPtr& agentView) {
  locks_.emplace(host->recorded, std::pair{host, agentView});
  agentView->hostView = host;
  lockedViews_.emplace(host->recorded, host);
  lockedViews_.emplace(agentView->recorded, agentView);
  longestLock_ = std::max(longestLock_, host->size);
}

ObjectPtr ObjectMap::takeLock(Word hostAddress) {
  const auto found = locks_.find(hostAddress);
  if (found == locks_.end()) return nullptr;
  const auto [host, agentView] = found->second;
  locks_.erase(found);
  eraseExactly(lockedViews_, host);
  eraseExactly(lockedViews_, agentView);
  return host;
}

}  // namespace hsareplay::replay
