// The words in which rocm/api/functions.def describes an HSA function.
//
// Every HSA parameter is an integer, a pointer or a struct of one integer, so on x86-64 a call is a
// row of 64-bit words. Describing those words, and not C types, lets one binary serve functions that
// the headers it was built with have never heard of.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string_view>

#include "os/types.h"

namespace hsareplay::inline rocm {

inline constexpr std::size_t kMaxParams = 10;
using Args = std::array<Word, kMaxParams>;

enum class Type : std::uint8_t {
  Void,
  Bool,
  U8,
  U16,
  U32,
  I32,
  U64,
  I64,
  Flags32,
  Flags64,
  Status,
  Condition,
  File,
  Char,
  Address,  // Memory that replay has to provide.
  Opaque,   // Only whether it is null is recorded.
  // Handles.
  Agent,
  Cache,
  Isa,
  Wavefront,
  Region,
  Pool,
  Signal,
  SignalGroup,
  Queue,
  Reader,
  CodeObject,
  CodeSymbol,
  Executable,
  LoadedCodeObject,
  Symbol,
  VmemHandle,
  Image,
  Sampler,
};
inline constexpr std::size_t kTypeCount = static_cast<std::size_t>(Type::Sampler) + 1;

constexpr bool isHandle(Type type) { return type >= Type::Agent; }

constexpr std::size_t sizeOf(Type type) {
  switch (type) {
    case Type::Void: return 0;
    case Type::Bool:
    case Type::U8:
    case Type::Char: return 1;
    case Type::U16: return 2;
    case Type::U32:
    case Type::I32:
    case Type::Flags32:
    case Type::Status:
    case Type::Condition:
    case Type::File: return 4;
    default: return 8;
  }
}

// Clears the bits of a register that the ABI leaves undefined for a narrow type.
constexpr Word narrowed(Type type, Word word) {
  const std::size_t bytes = sizeOf(type);
  return bytes == sizeof(Word) ? word : word & ((Word{1} << (8 * bytes)) - 1);
}

// Element `index` of an array of `type`, or 0 beyond its end.
inline Word elementOf(Bytes bytes, Type type, std::size_t index = 0) {
  const std::size_t size = sizeOf(type);
  Word word = 0;
  if (size != 0 && index < bytes.size() / size) std::memcpy(&word, bytes.data() + index * size, size);
  return word;
}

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

enum class Lifetime : std::uint8_t { Unchanged, Created, Destroyed };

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

constexpr bool isIterator(CallbackKind kind) { return kind < CallbackKind::SignalHandler; }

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
  Lifetime lifetime = Lifetime::Unchanged;
  Domain domain = Domain::System;
  CallbackKind callback = CallbackKind::Agent;

  // An array's elements, or the bytes behind an address: `multiplier` alone, or scaled by a parameter.
  std::string_view lengthName{};
  std::uint8_t lengthParam = kNone;  // For an attribute: the parameter that selects it.
  std::uint8_t multiplier = 1;
  std::uint8_t divisor = 1;
  bool perGroupMember = false;
  bool isCode = false;  // An ELF image, which replay replaces.
  bool isHint = false;  // A wish for an address, which replay does not repeat.

  constexpr Param lengthIn(std::string_view parameter) const {
    Param copy = *this;
    copy.lengthName = parameter;
    return copy;
  }
  constexpr Param times(std::uint8_t factor) const {
    Param copy = *this;
    copy.multiplier = factor;
    return copy;
  }
  constexpr Param over(std::uint8_t factor) const {
    Param copy = *this;
    copy.divisor = factor;
    return copy;
  }

  constexpr bool isInput() const { return form == Form::Input || form == Form::Text; }
  constexpr bool isOutput() const { return form == Form::Output || form == Form::Attribute; }
  // Only a value passes as itself; of a pointer, a trace keeps whether it was null.
  constexpr bool keepsValue() const { return form == Form::Value && type != Type::Opaque; }

  constexpr Word length(std::span<const Word> args) const {
    return lengthParam == kNone ? multiplier : args[lengthParam] / divisor * multiplier;
  }
};

enum class Table : std::uint8_t { Core, Amd, Image, Loader };

enum class Class : std::uint8_t {
  Regular,      // The description is all that capture and replay need.
  HandWritten,  // Capture or replay has code of its own for it.
  Unsupported,  // Recorded, but the mock refuses it by name.
};

// What a call means to the order of a run.
enum class Role : std::uint8_t {
  Action,
  Query,  // Changes nothing, so it is no sign of progress.
  Load,
  Wait,
  WaitAny,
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
  Copy,  // Asynchronous work that decrements "completion_signal".
  Lock,
  Unlock,
  LoadCode,
};

constexpr bool isPoll(Role role) { return role >= Role::Load && role <= Role::LoadWriteIndex; }
constexpr bool isProgress(Role role) { return role != Role::Query && !isPoll(role); }
constexpr bool writesSignal(Role role) { return role >= Role::Store && role <= Role::Cas; }
constexpr bool writesIndex(Role role) { return role >= Role::StoreWriteIndex && role <= Role::CasWriteIndex; }

enum class FunctionId : std::uint16_t;

struct Function {
  FunctionId id{};
  std::string_view name;
  Table table = Table::Core;
  std::uint8_t slot = 0;
  Class kind = Class::Regular;
  Role role = Role::Action;
  Type result = Type::Void;
  std::uint8_t arity = 0;
  std::uint8_t callbackParam = Param::kNone;
  bool valuesOnly = true;
  std::array<Param, kMaxParams> storage{};

  constexpr Function(FunctionId id, std::string_view name, Table table, std::uint8_t slot, Class kind,
                     Role role, Type result, std::initializer_list<Param> list)
      : id(id), name(name), table(table), slot(slot), kind(kind), role(role), result(result) {
    for (const Param& param : list) {
      if (param.form == Form::Callback) callbackParam = arity;
      storage.at(arity++) = param;
      valuesOnly = valuesOnly && param.keepsValue();
    }
    for (Param& param : storage) {
      if (!param.lengthName.empty()) param.lengthParam = indexOf(param.lengthName);
    }
  }

  constexpr std::span<const Param> params() const { return {storage.data(), arity}; }

  // In a constant expression, a misspelt name fails the build.
  constexpr std::uint8_t indexOf(std::string_view parameter) const {
    for (std::uint8_t i = 0; i < arity; ++i) {
      if (storage[i].name == parameter) return i;
    }
    throw std::logic_error("no such parameter");
  }

  constexpr const Param* callback() const {
    return callbackParam == Param::kNone ? nullptr : &storage[callbackParam];
  }

  // Whether the outputs were written. INFO_BREAK counts, as it is how iterators stop early.
  constexpr bool succeeded(Word returned) const { return result != Type::Status || returned <= 1; }
};

namespace vocabulary {

using enum Type;

constexpr Param in(Type type, std::string_view name) { return {.name = name, .type = type}; }
constexpr Param opaque(std::string_view name) { return in(Opaque, name); }
constexpr Param code(std::string_view name) { return {.name = name, .type = Opaque, .isCode = true}; }
constexpr Param hint(std::string_view name) { return {.name = name, .type = Flags64, .isHint = true}; }
constexpr Param range(std::string_view name, std::string_view bytes) {
  return in(Address, name).lengthIn(bytes);
}
constexpr Param destroyed(Type type, std::string_view name) {
  return {.name = name, .type = type, .lifetime = Lifetime::Destroyed};
}

constexpr Param text(std::string_view name) { return {.name = name, .type = Char, .form = Form::Text}; }
constexpr Param fields(Type type, std::string_view name, std::uint8_t count) {
  return {.name = name, .type = type, .form = Form::Input, .multiplier = count};
}
constexpr Param array(Type type, std::string_view name, std::string_view count) {
  return fields(type, name, 1).lengthIn(count);
}
constexpr Param perMember(Type type, std::string_view name) {
  return {.name = name, .type = type, .form = Form::Input, .perGroupMember = true};
}

constexpr Param out(Type type, std::string_view name, std::uint8_t count = 1) {
  return {.name = name, .type = type, .form = Form::Output, .multiplier = count};
}
constexpr Param timing(Type type, std::string_view name, std::uint8_t count = 1) {
  return {.name = name, .type = type, .form = Form::Output, .check = Check::Timing, .multiplier = count};
}
constexpr Param mapped(Type type, std::string_view name) {
  return {.name = name, .type = type, .form = Form::Output, .check = Check::Mapped};
}
constexpr Param created(Type type, std::string_view name) {
  Param param = mapped(type, name);
  param.lifetime = Lifetime::Created;
  return param;
}
// The length is that of the new memory; the output itself is one address.
constexpr Param allocated(std::string_view name, std::string_view bytes) {
  return created(Address, name).lengthIn(bytes);
}
constexpr Param attribute(Domain domain) {
  return {.name = "value", .form = Form::Attribute, .domain = domain, .lengthName = "attribute"};
}
// Recorded as the number of its registration, which the callback's own events repeat.
constexpr Param callback(CallbackKind kind) {
  return {.name = "callback", .type = U64, .form = Form::Callback, .callback = kind};
}

}  // namespace vocabulary
}  // namespace hsareplay::inline rocm
