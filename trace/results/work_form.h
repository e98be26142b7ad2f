// How to read the fields of a Work, whose meaning trace.fbs gives.
#pragma once

#include "os/types.h"
#include "trace/format/trace_generated.h"

namespace hsareplay::trace {

// Four words of Work::pointers.
struct WorkPointer {
  // The places of a copy's two sides. The uploaded bytes follow them.
  static constexpr Word kDestination = 0;
  static constexpr Word kSource = 1;
  static constexpr Word kUploaded = 8;

  Word place = 0;
  Word buffer = 0;
  Word offset = 0;
  Word endOf = 0;

  // It is the host's own, or dangles. `offset` is then the address.
  bool isForeign() const { return buffer == 0 && endOf == 0; }
};

inline std::span<const WorkPointer> pointersOf(const fb::WorkT& work) {
  return {reinterpret_cast<const WorkPointer*>(work.pointers.data()), work.pointers.size() / 4};
}

// Where Linux puts a program, its heap, its mappings and its stacks.
constexpr bool looksLikeAddress(Word word) { return word >> 40 >= 0x55 && word >> 40 < 0x80; }

// Results are read and stored in pieces of this size, so that equal pieces are stored once.
inline constexpr Word kResultPieceBytes = 64 << 10;

}  // namespace hsareplay::trace
