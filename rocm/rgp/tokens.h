// A shader engine's thread trace: tokens of different widths, each told by its lowest bits.
//
// Markers are in it as register writes. A driver writes each marker's words to two registers in turn,
// starting with the first. The layouts are gfx9's and gfx11's; gfx10 is taken to be like gfx11.
#pragma once

#include <span>
#include <vector>

#include "os/types.h"
#include "rocm/rgp/markers.h"

namespace hsareplay::rgp {

// SqttDescription::version for gfx9. Earlier ones share its layout here.
inline constexpr U32 kSqttOfGfx9 = 6;

class TokenWriter {
 public:
  explicit TokenWriter(U32 sqttVersion);

  void marker(std::span<const U32> words);
  void waveStart();
  void waveEnd();
  void advanceTo(U64 cycle);

  std::size_t size() const { return bytes_.size(); }
  // The first `size` bytes of tokens, padded as the hardware pads them.
  Buffer finish(std::size_t size) &&;

 private:
  void put(U64 token, std::size_t bytes);

  const bool isRdna_;
  U64 cycle_ = 0;
  Buffer bytes_;
};

// As far as the first token that is not known.
std::vector<U32> markerWordsIn(Bytes stream, U32 sqttVersion);

}  // namespace hsareplay::rgp
