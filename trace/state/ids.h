// The identities of a trace's objects. A handle is an address, which the runtime gives out again; an id names
// one object for the whole trace.
#pragma once

#include "trace/format/event.h"

namespace hsareplay::trace {

// Everything that has a handle or an address is counted from 1, in the order of creation.
enum class ObjectId : std::uint64_t { None };

constexpr std::uint64_t number(ObjectId id) { return static_cast<std::uint64_t>(id); }

template <Type>
struct TypedId {
  ObjectId object = ObjectId::None;

  explicit operator bool() const { return object != ObjectId::None; }
  auto operator<=>(const TypedId&) const = default;
};

using SignalId = TypedId<Type::Signal>;
using QueueId = TypedId<Type::Queue>;
using AllocationId = TypedId<Type::Address>;

// Both taps' events of a packet, and all that an intercept queue's handlers write for it, have the same id.
struct PacketId {
  QueueId queue;
  Word index = 0;

  auto operator<=>(const PacketId&) const = default;
};

// Whose a packet in a hardware ring is, when handlers have written it.
struct PacketLabel {
  Word index = 0;
  std::uint32_t part = 0;
  Origin origin = Origin::Program;
  bool rewritten = false;
  Word originalCompletion = 0;
};

// The number of the event that submitted the copy. A handler's id is likewise that of its registration.
enum class CopyId : std::uint64_t {};

}  // namespace hsareplay::trace
