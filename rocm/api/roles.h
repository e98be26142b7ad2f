// What an HSA function does (its role), and what each of its parameters is for (its usage).
#pragma once

#include "rocm/api/value_types.h"

namespace hsareplay::inline rocm {

// The functions that load or write one signal or queue index have a fixed shape, which Function checks:
// the signal or queue comes first, a compare-and-swap's expected value second, and the operand last.
enum class Role : std::uint8_t {
  Action,  // Changes something, and has none of the roles below.
  Query,   // Changes nothing, so it is no sign of progress.
  Load,
  Wait,     // Waits for one signal.
  WaitAny,  // Waits until one of several signals meets its condition.
  WaitAll,  // Waits until each of several signals has met its condition.
  LoadReadIndex,
  LoadWriteIndex,
  Store,
  And,
  Or,
  Xor,
  Add,
  Subtract,
  Exchange,
  Cas,
  StoreWriteIndex,
  AddWriteIndex,
  CasWriteIndex,
  Copy,  // A copy engine's work: it starts when its dependencies are 0, and decrements a completion signal.
  Lock,
  Unlock,
  LoadCode,
};

constexpr bool waitsForSeveral(Role role) { return isOneOf<Role::WaitAny, Role::WaitAll>(role); }
constexpr bool isWait(Role role) { return role == Role::Wait || waitsForSeveral(role); }
constexpr bool readsSignal(Role role) { return role == Role::Load || isWait(role); }
constexpr bool writesSignal(Role role) {
  using enum Role;
  return isOneOf<Store, And, Or, Xor, Add, Subtract, Exchange, Cas>(role);
}
constexpr bool readsIndex(Role role) { return isOneOf<Role::LoadReadIndex, Role::LoadWriteIndex>(role); }
constexpr bool writesIndex(Role role) {
  return isOneOf<Role::StoreWriteIndex, Role::AddWriteIndex, Role::CasWriteIndex>(role);
}
constexpr bool isCompareAndSwap(Role role) { return isOneOf<Role::Cas, Role::CasWriteIndex>(role); }

// A poll only reads signals or indices, so a program that is stuck can repeat it for ever.
constexpr bool isPoll(Role role) { return readsSignal(role) || readsIndex(role); }
constexpr bool isProgress(Role role) { return role != Role::Query && !isPoll(role); }
// These are the calls that a program makes for every packet. They create, destroy and copy nothing.
constexpr bool accessesSignalOrIndex(Role role) {
  return isPoll(role) || writesSignal(role) || writesIndex(role);
}

// The value of a signal or write index after a write. Only a compare-and-swap uses `expected`.
constexpr Word valueAfterWrite(Role role, Word before, Word operand, Word expected = 0) {
  switch (role) {
    case Role::And: return before & operand;
    case Role::Or: return before | operand;
    case Role::Xor: return before ^ operand;
    case Role::Add:
    case Role::AddWriteIndex: return before + operand;
    case Role::Subtract: return before - operand;
    default: return !isCompareAndSwap(role) || before == expected ? operand : before;
  }
}

// At most one parameter of a function has each usage.
enum class Usage : std::uint8_t {
  None,

  // Of a wait, or of the registration of a signal handler.
  Awaited,    // A signal, an array of signals or a signal group.
  Condition,  // One for each awaited signal.
  Operand,    // One for each awaited signal: the value that the condition compares it with.
  Timeout,
  WaitState,
  // How a wait reports its end, in an output or in its result.
  SeenValue,         // The value of the signal that ended the wait. A wait for all has one for each signal.
  SatisfyingSignal,  // The handle of the signal that ended the wait.
  SatisfyingIndex,   // The position of the signal that ended the wait. Any other number means a timeout.
  ZeroIfSatisfied,

  // Of a copy. The source and the destination of a rectangle are pitched pointers.
  Destination,
  Source,
  DestinationAgent,
  SourceAgent,
  DestinationOffset,
  SourceOffset,
  Extent,     // The width, height and depth of a rectangle.
  Sizes,      // Of a list of copies, whose destinations and sources are arrays too.
  Direction,  // An hsa_amd_copy_direction_t.
  Engine,
  Dependencies,
  Completion,

  // Of a call that creates an object.
  Created,  // The output that receives the new handle or address.
  InitialValue,
  Members,
  QueueSize,
  QueueType,
  QueueOptions,  // A descriptor's flags and its priority.
  Doorbell,

  // Of a call that shares an object with other processes. One that also creates an object is an import.
  Exported,
  ShareName,    // What passes between the processes: an IPC handle, or a descriptor.
  ShareOffset,  // Where the exported address lies in the descriptor's buffer.

  Destroyed,
  Agent,  // The agent that gets a new queue, or that performs a copy.
  Code,   // The code object or reader that is loaded into an executable.

  Count,  // Not a usage: the number of usages.
};

enum class QueueKind : std::uint8_t {
  None,       // The function creates no queue.
  Hardware,   // A GPU's packet processor reads the ring.
  Intercept,  // The runtime reads the ring, and passes the packets through tools to a hardware queue.
  Soft,       // The program itself reads the ring.
};

}  // namespace hsareplay::inline rocm
