// The types of HSA's parameters and results.
//
// Every HSA parameter is an integer, a pointer or a struct of one integer, so on x86-64 a call is a
// row of 64-bit words. Describing those words, and not C types, lets one binary serve functions that
// the headers it was built with have never heard of.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "os/types.h"

namespace hsareplay::inline rocm {

inline constexpr std::size_t kMaxParams = 10;
using Args = std::array<Word, kMaxParams>;

// Sets of enumerators are listed, never tested as ranges, so that an enum's order means nothing.
template <auto... Members>
constexpr bool isOneOf(auto value) {
  return ((value == Members) || ...);
}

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
  Sampler,  // The last: kTypeCount is derived from it.
};
inline constexpr std::size_t kTypeCount = static_cast<std::size_t>(Type::Sampler) + 1;

constexpr bool isHandle(Type type) {
  using enum Type;
  return isOneOf<Agent, Cache, Isa, Wavefront, Region, Pool, Signal, SignalGroup, Queue, Reader, CodeObject,
                 CodeSymbol, Executable, LoadedCodeObject, Symbol, VmemHandle, Image, Sampler>(type);
}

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

}  // namespace hsareplay::inline rocm
