// Which object a recorded handle or address means, at the point in the trace that the planner has reached.
#pragma once

#include <unordered_map>

#include "replay/plan/step.h"

namespace hsareplay::replay {

ObjectPtr makeObject(Type type, Word recorded, Word size = 0);

class ObjectMap {
 public:
  // Null if the handle names nothing.
  const ObjectPtr& find(Type type, Word handle) const;

  // What the handle named last, if that has been destroyed and nothing has taken its place.
  const ObjectPtr& findDestroyed(Type type, Word handle) const;

  // The memory that holds all of [address, address + bytes), or null.
  const ObjectPtr& findMemory(Word address, Word bytes);

  // In the order of their recorded handles.
  std::vector<ObjectPtr> all(Type type) const;

  // Memory replaces whatever it overlaps.
  void add(const ObjectPtr& object);
  // With its members, if it is an executable. Nothing happens if its handle has been reused meanwhile.
  void remove(const ObjectPtr& object, const protocol::CallSite& site);

  // Locked ranges may overlap, so each has a stand-in of its own, and the address that the GPU knows it by.
  void addLock(const ObjectPtr& host, const ObjectPtr& agentView);
  ObjectPtr takeLock(Word hostAddress);

  void clear() { *this = {}; }

 private:
  using Handles = std::unordered_map<Word, ObjectPtr>;

  // Programs use one handle as a region and as a pool.
  static std::size_t slotOf(Type type) {
    return static_cast<std::size_t>(type == Type::Region ? Type::Pool : type);
  }

  std::array<Handles, kTypeCount> handles_;
  std::array<Handles, kTypeCount> destroyed_;
  std::map<Word, ObjectPtr> memory_;
  std::multimap<Word, std::pair<ObjectPtr, ObjectPtr>> locks_;
  std::multimap<Word, ObjectPtr> lockedViews_;
  Word longestLock_ = 0;
};

}  // namespace hsareplay::replay
