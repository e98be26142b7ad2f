// Replay's Object for each handle or address, at the point in the trace that the planner has reached.
//
// Which objects exist is TraceState's to say. The reader runs ahead of the planner, to learn how calls end,
// so this class has a TraceState of its own and feeds it the steps as they are planned.
#pragma once

#include <memory_resource>
#include <unordered_map>

#include "replay/plan/step.h"

namespace hsareplay::replay {

ObjectPtr makeObject(Type type, Word recorded, Word size = 0);

class ObjectMap {
 public:
  const trace::TraceState& state() const { return state_; }

  // Null if the handle names nothing.
  const ObjectPtr& find(Type type, Word handle) const {
    const ObjectPtr& object = lastNamed(type, handle);
    return object && !object->destroyed ? object : kNoObject;
  }
  // As find(), but the object may have been destroyed.
  const ObjectPtr& lastNamed(Type type, Word handle) const;
  // The memory that holds all of [address, address + bytes), or null.
  const ObjectPtr& findMemory(Word address, Word bytes);
  // The live objects, in the order of their recorded handles.
  std::vector<ObjectPtr> all(Type type) const;

  // Takes a fact, or a call at its end, and marks the objects that it destroys. Returns the memory that it
  // frees or unlocks, if any.
  ObjectPtr observe(const Step& step);
  // From now on, the step's bindings are what their handles and addresses name. Call observe() first.
  void bind(const Step& step);

 private:
  // Programs use one handle as a region and as a pool.
  static std::size_t slotOf(Type type) {
    return static_cast<std::size_t>(type == Type::Region ? Type::Pool : type);
  }

  trace::TraceState state_;
  // Programs use their signals roughly in the order of creation, so a pool of its own keeps neighbours in the
  // cache.
  std::pmr::unsynchronized_pool_resource pool_;
  std::pmr::vector<std::pmr::unordered_map<Word, ObjectPtr>> handles_{kTypeCount, &pool_};
  std::unordered_map<trace::ObjectId, ObjectPtr> memory_;  // Of a lock, the GPU's view.
  // Dispatches ask for a kernel and for its arguments in turn, and mostly for the same ones.
  std::array<const ObjectPtr*, 2> recentMemory_{};
};

}  // namespace hsareplay::replay
