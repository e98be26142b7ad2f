// What one call waits for, copies or creates, read from its arguments by the usages that the API table gives
// them. A call may be in progress in this process (ApiCall::live) or come from a trace (trace::recordedCall).
#pragma once

#include <optional>
#include <vector>

#include "rocm/api/function.h"
#include "rocm/aql.h"

namespace hsareplay::inline rocm {

// A view: the arguments and the pointees belong to whoever made it.
struct ApiCall {
  const Function& function;
  std::span<const Word> args;
  // By parameter, the elements that an input or output points to. Empty where they are not known.
  std::array<Bytes, kMaxParams> pointees{};

  // Nothing is read through a pointer until it is asked for. A wait for a group needs the group's size.
  static ApiCall live(const Function& function, std::span<const Word> args, std::size_t groupSize = 0);

  // The values of the parameter with that usage: one if it is passed by value, none if there is no parameter.
  std::size_t count(Usage usage) const;
  // One of those values, or 0 beyond the last. `value(Usage::Created)` is a new object's handle.
  Word value(Usage usage, std::size_t index = 0) const;
  std::vector<Word> values(Usage usage) const;
  Bytes pointee(Usage usage) const {
    return function.has(usage) ? pointees[function.indexOf(usage)] : Bytes{};
  }
};

// The operand of a write to a signal or to a write index, and the value that a compare-and-swap expects.
constexpr Word operandOfWrite(const Function& write, std::span<const Word> args) {
  return args[write.arity - 1];
}
constexpr Word expectedByWrite(std::span<const Word> args) { return args[1]; }

struct AwaitedSignal {
  Word signal = 0;
  Condition condition = Condition::Equal;
  std::int64_t operand = 0;

  bool operator==(const AwaitedSignal&) const = default;
};

// The signals of a wait or of a handler's registration; empty for any other call. If the function
// waitsForGroup(), `groupMembers` must be the members of the group `call.value(Usage::Awaited)`.
std::vector<AwaitedSignal> awaitedSignals(const ApiCall& call, std::span<const Word> groupMembers = {});

// Whether a wait that returned `result` ended because its conditions were met, and not by a timeout or an
// error.
bool waitWasSatisfied(const Function& wait, std::span<const Word> args, Word result);

struct SeenSignal {
  std::size_t index = 0;  // Among the awaited signals.
  AwaitedSignal awaited;
  std::optional<std::int64_t> value;  // Empty if the caller did not ask for the value.
};

// What a wait that returned `result` has learnt: the signals that satisfied it, with their values.
// A wait for one signal gives a value after a timeout too. The call must have its outputs.
std::vector<SeenSignal> seenSignals(const ApiCall& wait, Word result,
                                    std::span<const Word> groupMembers = {});

struct AddressRange {
  Word address = 0;
  Word size = 0;

  bool operator==(const AddressRange&) const = default;
};

// The memory that a function which movesBytes() writes and reads. The range of a rectangle goes from its base
// to its last byte, so it includes the gaps between the rows.
struct CopiedMemory {
  AddressRange destination;
  AddressRange source;
  Word bytes = 0;  // Without the gaps.
};

// The number of separate copies in a call: 0 if it moves no bytes, and more than 1 only if it copiesList().
std::size_t copyCount(const ApiCall& call);

// One of those copies, or all 0 beyond the last. The call's signals are `value(Usage::Completion)` and
// `values(Usage::Dependencies)`.
CopiedMemory copiedMemory(const ApiCall& call, std::size_t index = 0);

// Saturates, so that an impossible size finds no memory.
Word saturatingMultiplyAdd(Word a, Word b, Word c);

// The size of the memory that a call creates. If the call reports that size, it must have its outputs.
Word createdBytes(const ApiCall& call);

struct CreatedQueue {
  QueueKind kind = QueueKind::None;
  Word handle = 0;             // 0 if the call lacks its outputs.
  Word agent = 0;              // 0 for a soft queue.
  Word size = 0;               // The number of packets that was asked for.
  bool isCooperative = false;  // Every request for an agent's cooperative queue returns the same queue.
};

// Its kind is None for a call that creates no queue.
CreatedQueue createdQueue(const ApiCall& call);

}  // namespace hsareplay::inline rocm
