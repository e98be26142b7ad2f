// The memory that a copy reads or writes.
#pragma once

#include <algorithm>

#include "rocm/api/vocabulary.h"

namespace hsareplay::inline rocm {

// Saturates, so that an impossible size finds no memory.
inline Word multiplyAdd(Word a, Word b, Word c) {
  Word result = 0;
  return __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result) ? ~Word{0}
                                                                                             : result;
}

// From its base to the end of a rectangle. A pitched pointer is a base, a row pitch and a slice pitch.
inline Word bytesUpToRectangle(Bytes pitched, Bytes offset, Bytes range) {
  const auto end = [&](std::size_t axis) {
    return elementOf(offset, Type::U32, axis) + elementOf(range, Type::U32, axis);
  };
  return multiplyAdd(std::max<Word>(end(2), 1) - 1, elementOf(pitched, Type::U64, 2),
                     multiplyAdd(std::max<Word>(end(1), 1) - 1, elementOf(pitched, Type::U64, 1), end(0)));
}

}  // namespace hsareplay::inline rocm
