// The description of one HSA function and its parameters. rocm/api/functions.def has one for each function.
#pragma once

#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string_view>

#include "rocm/api/roles.h"

namespace hsareplay::inline rocm {

enum class Form : std::uint8_t {
  Value,
  Input,      // Points to elements that the runtime reads.
  Text,       // Points to a C string.
  Output,     // Points to elements that the runtime writes.
  Attribute,  // An output whose type follows from the parameter named "attribute".
  Callback,   // A function; the next parameter is its user data.
};

// What replay does with an output.
enum class Check : std::uint8_t {
  Compared,
  Mapped,  // A handle or address: it differs from run to run, and later calls refer to it.
  Timing,  // Depends on timing, on the place of things in memory, or on what else is installed.
};

// The sets of attributes that the *_get_info functions answer. Stored in traces.
enum class Domain : std::uint8_t {
  System,
  Agent,
  Cache,
  Isa,
  Wavefront,
  Region,
  Pool,
  Link,  // An agent's view of a pool.
  Queue,
  CodeObject,
  Executable,
  LoadedCodeObject,
  Symbol,
};

enum class CallbackKind : std::uint8_t {
  // Iterators: called on the caller's thread, before the call returns.
  Agent,
  Cache,
  Isa,
  Wavefront,
  Region,
  Pool,
  CodeSymbol,
  Symbol,
  AgentSymbol,
  LoadedCodeObject,
  Executable,
  // Registered now, called later.
  SignalHandler,
  AsyncFunction,
  QueueError,
  SystemEvent,
  Deallocation,
  RuntimeQueue,
};

constexpr bool isIterator(CallbackKind kind) {
  using enum CallbackKind;
  return isOneOf<Agent, Cache, Isa, Wavefront, Region, Pool, CodeSymbol, Symbol, AgentSymbol,
                 LoadedCodeObject, Executable>(kind);
}

// A callback's parameters before its user data, which always comes last.
struct CallbackSignature {
  Type result = Type::Status;
  std::uint8_t arity = 0;
  std::array<Type, 3> params{};
};

constexpr CallbackSignature signatureOf(CallbackKind kind) {
  using enum Type;
  switch (kind) {
    case CallbackKind::Agent: return {Status, 1, {Agent}};
    case CallbackKind::Cache: return {Status, 1, {Cache}};
    case CallbackKind::Isa: return {Status, 1, {Isa}};
    case CallbackKind::Wavefront: return {Status, 1, {Wavefront}};
    case CallbackKind::Region: return {Status, 1, {Region}};
    case CallbackKind::Pool: return {Status, 1, {Pool}};
    case CallbackKind::CodeSymbol: return {Status, 2, {CodeObject, CodeSymbol}};
    case CallbackKind::Symbol: return {Status, 2, {Executable, Symbol}};
    case CallbackKind::AgentSymbol: return {Status, 3, {Executable, Agent, Symbol}};
    case CallbackKind::LoadedCodeObject: return {Status, 2, {Executable, LoadedCodeObject}};
    case CallbackKind::Executable: return {Status, 1, {Executable}};
    case CallbackKind::SignalHandler: return {Bool, 1, {I64}};
    case CallbackKind::AsyncFunction: return {Void, 0, {}};
    case CallbackKind::QueueError: return {Void, 2, {Status, Queue}};
    case CallbackKind::SystemEvent: return {Status, 1, {Opaque}};
    case CallbackKind::Deallocation: return {Void, 1, {Address}};
    case CallbackKind::RuntimeQueue: return {Void, 2, {Queue, Agent}};
  }
  return {};
}

struct Param {
  static constexpr std::uint8_t kNone = 0xff;

  std::string_view name{};
  Type type = Type::Void;
  Form form = Form::Value;
  Check check = Check::Compared;
  Domain domain = Domain::System;
  CallbackKind callback = CallbackKind::Agent;
  Usage usage = Usage::None;
  QueueKind queueKind = QueueKind::None;

  // An array's elements, or the bytes behind an address: `multiplier` alone, or scaled by a parameter.
  std::string_view lengthName{};
  std::uint8_t lengthParam = kNone;  // For an attribute: the parameter that selects it.
  std::uint8_t multiplier = 1;
  std::uint8_t divisor = 1;
  bool perGroupMember = false;
  bool isCode = false;  // An ELF image, which replay replaces.
  bool isHint = false;  // A preferred address, which replay does not repeat.

  template <class T>
  constexpr Param with(T Param::* member, T value) const {
    Param copy = *this;
    copy.*member = value;
    return copy;
  }
  constexpr Param as(Usage purpose) const { return with(&Param::usage, purpose); }
  constexpr Param lengthIn(std::string_view parameter) const { return with(&Param::lengthName, parameter); }
  constexpr Param times(std::uint8_t factor) const { return with(&Param::multiplier, factor); }
  constexpr Param over(std::uint8_t factor) const { return with(&Param::divisor, factor); }

  constexpr bool isInput() const { return form == Form::Input || form == Form::Text; }
  constexpr bool isOutput() const { return form == Form::Output || form == Form::Attribute; }
  // Only a value passes as itself; of a pointer, a trace keeps whether it was null.
  constexpr bool keepsValue() const { return form == Form::Value && type != Type::Opaque; }

  constexpr Word length(std::span<const Word> args) const {
    return lengthParam == kNone ? multiplier : args[lengthParam] / divisor * multiplier;
  }
};

// Stored in traces.
enum class Table : std::uint8_t { Core, Amd, Image, Loader, None };

enum class Class : std::uint8_t {
  Regular,      // The description is all that capture and replay need.
  HandWritten,  // Capture or replay has code of its own for it.
  Batch,        // The description is of one element of the C function's array.
  Unsupported,  // Recorded, but the mock refuses it by name.
};

enum class FunctionId : std::uint16_t;

struct ResultDescription {
  Type type;
  Usage usage;

  // NOLINTNEXTLINE(google-explicit-constructor): most entries of the table give only the type.
  constexpr ResultDescription(Type type, Usage usage = Usage::None) : type(type), usage(usage) {}
};

struct Function {
  FunctionId id{};
  std::string_view name;
  Table table = Table::Core;
  std::uint8_t slot = 0;
  Class kind = Class::Regular;
  Role role = Role::Action;
  Type result = Type::Void;
  Usage resultUsage = Usage::None;
  QueueKind queueKind = QueueKind::None;
  std::uint8_t arity = 0;
  std::uint8_t callbackParam = Param::kNone;
  bool valuesOnly = true;
  std::array<std::uint8_t, static_cast<std::size_t>(Usage::Count)> positions{};
  std::array<Param, kMaxParams> storage{};

  constexpr Function(FunctionId id, std::string_view name, Table table, std::uint8_t slot, Class kind,
                     Role role, ResultDescription returned, std::initializer_list<Param> list)
      : id(id),
        name(name),
        table(table),
        slot(slot),
        kind(kind),
        role(role),
        result(returned.type),
        resultUsage(returned.usage) {
    positions.fill(Param::kNone);
    for (const Param& param : list) {
      if (param.usage != Usage::None) {
        demand(!has(param.usage), "two parameters have the same usage");
        positions.at(static_cast<std::size_t>(param.usage)) = arity;
      }
      if (param.queueKind != QueueKind::None) queueKind = param.queueKind;
      if (param.form == Form::Callback) callbackParam = arity;
      storage.at(arity++) = param;
      valuesOnly = valuesOnly && param.keepsValue();
    }
    for (Param& param : storage) {
      if (!param.lengthName.empty()) param.lengthParam = indexOf(param.lengthName);
    }
    checkAccess();
    checkWait();
    checkCopy();
    checkCreation();
  }

  constexpr std::span<const Param> params() const { return {storage.data(), arity}; }

  // In a constant expression, a misspelt name fails the build.
  constexpr std::uint8_t indexOf(std::string_view parameter) const {
    for (std::uint8_t i = 0; i < arity; ++i) {
      if (storage[i].name == parameter) return i;
    }
    throw std::logic_error("no such parameter");
  }

  constexpr bool has(Usage usage) const { return indexOf(usage) != Param::kNone; }
  // Param::kNone if no parameter has that usage.
  constexpr std::uint8_t indexOf(Usage usage) const { return positions[static_cast<std::size_t>(usage)]; }
  // The type of the parameter with that usage, or of the elements that it points to. Void if there is none.
  constexpr Type typeOf(Usage usage) const { return has(usage) ? storage[indexOf(usage)].type : Type::Void; }
  // The argument with that usage, or 0 if there is none.
  constexpr Word argument(std::span<const Word> args, Usage usage) const {
    if (!has(usage)) return 0;
    const Param& param = storage[indexOf(usage)];
    return param.form == Form::Value ? narrowed(param.type, args[indexOf(usage)]) : args[indexOf(usage)];
  }

  constexpr bool creates(Type type) const { return typeOf(Usage::Created) == type; }
  constexpr bool destroys(Type type) const { return typeOf(Usage::Destroyed) == type; }
  constexpr bool shares() const { return has(Usage::ShareName); }
  constexpr bool exports() const { return has(Usage::Exported); }
  constexpr bool imports() const { return shares() && !exports(); }
  constexpr bool sharesByDescriptor() const { return typeOf(Usage::ShareName) == Type::File; }
  constexpr bool createsGpuQueue() const {
    return isOneOf<QueueKind::Hardware, QueueKind::Intercept>(queueKind);
  }
  constexpr bool waitsForGroup() const { return typeOf(Usage::Awaited) == Type::SignalGroup; }
  // True of hsa_memory_copy, which is no Role::Copy. False of a prefetch, which is one.
  constexpr bool movesBytes() const { return has(Usage::Destination); }
  constexpr bool copiesRectangle() const { return has(Usage::Extent); }
  constexpr bool copiesList() const { return has(Usage::Sizes); }
  // Whether the call hands a function to the runtime's handler thread, with or without a signal to await.
  constexpr bool registersHandler() const {
    return callbackParam != Param::kNone &&
           isOneOf<CallbackKind::SignalHandler, CallbackKind::AsyncFunction>(storage[callbackParam].callback);
  }

  constexpr const Param* callback() const {
    return callbackParam == Param::kNone ? nullptr : &storage[callbackParam];
  }

  // Whether the outputs were written. INFO_BREAK counts, as it is how iterators stop early.
  constexpr bool succeeded(Word returned) const { return result != Type::Status || returned <= 1; }

 private:
  // The table is a constant expression, so an entry that fails a check fails the build.
  static constexpr void demand(bool isMet, const char* flaw) {
    if (!isMet) throw std::logic_error(flaw);
  }

  constexpr bool has(Usage usage, Type type, Form form) const {
    return typeOf(usage) == type && storage[indexOf(usage)].form == form;
  }

  constexpr void checkAccess() const {
    if (!accessesSignalOrIndex(role) || isWait(role)) return;
    const Type target = readsIndex(role) || writesIndex(role) ? Type::Queue : Type::Signal;
    const int expectedArity = isPoll(role) ? 1 : isCompareAndSwap(role) ? 3 : 2;
    demand(valuesOnly && arity == expectedArity && storage[0].type == target,
           "a load or write takes its signal or queue, then the expected value, then the operand");
  }

  constexpr void checkWait() const {
    const bool awaitsOne = role == Role::Wait || (registersHandler() && storage[callbackParam].callback ==
                                                                            CallbackKind::SignalHandler);
    demand(has(Usage::Awaited) == (awaitsOne || isWait(role)),
           "waits and signal handlers alone await signals");
    if (!has(Usage::Awaited)) return;
    const Form form = awaitsOne ? Form::Value : Form::Input;
    demand(has(Usage::Awaited, Type::Signal, form) || (waitsForGroup() && !awaitsOne),
           "a wait for one takes a signal, and a wait for several an array or a group");
    demand(has(Usage::Condition, Type::Condition, form) && has(Usage::Operand, Type::I64, form),
           "each awaited signal needs a condition and an operand");
    const bool namesSignal = resultUsage == Usage::ZeroIfSatisfied && has(Usage::SatisfyingSignal);
    demand(role != Role::Wait || indexOf(Usage::Awaited) == 0, "a wait for one takes its signal first");
    demand(role != Role::Wait || resultUsage == Usage::SeenValue,
           "a wait for one returns the value that it saw");
    demand(
        role != Role::WaitAny || (resultUsage == Usage::SatisfyingIndex && !waitsForGroup()) || namesSignal,
        "a wait for any must tell which signal ended it");
    demand(role != Role::WaitAll || resultUsage == Usage::ZeroIfSatisfied,
           "a wait for all must tell whether it timed out");
  }

  constexpr void checkCopy() const {
    const bool isAsynchronous = role == Role::Copy;
    demand(has(Usage::Completion, Type::Signal, Form::Value) == isAsynchronous &&
               has(Usage::Dependencies, Type::Signal, Form::Input) == isAsynchronous,
           "asynchronous copies alone have dependencies and a completion signal");
    demand(has(Usage::Source) == has(Usage::Destination),
           "a copy has both a source and a destination, or neither");
    if (!movesBytes()) return;
    demand(copiesRectangle() ? has(Usage::SourceOffset) && has(Usage::DestinationOffset)
                             : storage[indexOf(Usage::Source)].lengthParam != Param::kNone,
           "a rectangle needs its offsets, and any other copy its size");
  }

  constexpr void checkCreation() const {
    demand(creates(Type::Queue) == (queueKind != QueueKind::None), "a new queue needs its kind");
    demand(!creates(Type::Queue) || (has(Usage::QueueSize) && has(Usage::QueueType) &&
                                     has(createsGpuQueue() ? Usage::Agent : Usage::Doorbell)),
           "a new queue needs its size, its type, and its agent or doorbell");
    demand(creates(Type::SignalGroup) == has(Usage::Members), "a new group needs its members");
    demand(shares() ? exports() != has(Usage::Created) : !exports(),
           "a call that shares either exports an object or creates one");
    demand((role == Role::LoadCode) == has(Usage::Code), "a load needs its code object or reader");
  }
};

}  // namespace hsareplay::inline rocm
