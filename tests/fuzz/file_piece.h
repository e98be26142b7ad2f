// A ring file is mostly zeroes, so the ring fuzzer's input lists only the other parts. Each is a FilePiece,
// followed by its bytes.
#pragma once

#include <cstdint>

namespace hsareplay::test {

struct FilePiece {
  std::uint32_t offset;
  std::uint32_t size;
};

}  // namespace hsareplay::test
