// The memory that a copy or a fill covers: rows of bytes, in slices. A linear copy is one row.
#pragma once

#include "rocm/api/decoding.h"

namespace hsareplay::inline rocm {

struct Rows {
  Word address = 0;
  Word rowPitch = 0;
  Word slicePitch = 0;

  Word row(Word y, Word z) const { return address + y * rowPitch + z * slicePitch; }
};

struct Extent {
  Word rowBytes = 0;
  Word rows = 1;
  Word slices = 1;

  bool empty() const { return rowBytes == 0 || rows == 0 || slices == 0; }
  Word bytes() const { return rowBytes * rows * slices; }
  // From the first byte to the end of the last row. Saturates.
  Word spanIn(const Rows& side) const {
    if (empty()) return 0;
    return saturatingMultiplyAdd(slices - 1, side.slicePitch,
                                 saturatingMultiplyAdd(rows - 1, side.rowPitch, rowBytes));
  }
};

}  // namespace hsareplay::inline rocm
