#include "rocm/rgp/tokens.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace hsareplay::rgp {
namespace {

constexpr U64 kUserData2 = 0xc342;

struct TokenShape {
  std::uint8_t mask;
  std::uint8_t bits;
  std::uint8_t width;
};

constexpr TokenShape kRdnaTokens[] = {{0x07, 0x02, 20}, {0x07, 0x03, 12}, {0x0f, 0x00, 4},  {0x0f, 0x08, 8},
                                      {0x0f, 0x09, 64}, {0x0f, 0x0d, 12}, {0x0f, 0x0e, 8},  {0x0f, 0x0f, 8},
                                      {0x1f, 0x04, 24}, {0x1f, 0x05, 20}, {0x1f, 0x06, 52}, {0x1f, 0x0c, 32},
                                      {0x1f, 0x14, 24}, {0x1f, 0x15, 20}, {0x1f, 0x16, 28}, {0x1f, 0x1c, 48},
                                      {0x7f, 0x01, 48}, {0x7f, 0x11, 64}, {0x7f, 0x21, 72}, {0x7f, 0x31, 48},
                                      {0x7f, 0x51, 24}, {0x7f, 0x71, 64}, {0xff, 0x61, 24}, {0xff, 0xe1, 32}};

constexpr std::array<std::uint8_t, 16> kGfx9Widths{16, 64, 64, 32, 16, 48, 16, 16,
                                                   16, 16, 16, 64, 48, 32, 64, 48};

std::size_t widthOf(U64 token, bool isRdna) {
  if (!isRdna) return kGfx9Widths[token & 15];
  const auto* shape = std::ranges::find_if(
      kRdnaTokens, [&](const TokenShape& one) { return (token & one.mask) == one.bits; });
  return shape != std::end(kRdnaTokens) ? shape->width : 0;
}

U64 tokenAt(Bytes stream, std::size_t bit) {
  __uint128_t window = 0;
  std::memcpy(&window, &stream[bit / 8], std::min(sizeof window, stream.size() - bit / 8));
  return static_cast<U64>(window >> bit % 8);
}

}  // namespace

TokenWriter::TokenWriter(U32 sqttVersion) : isRdna_(sqttVersion > kSqttOfGfx9) {
  put(isRdna_ ? 0x68900191 : 0x000f8011, 8);
}

void TokenWriter::put(U64 token, std::size_t bytes) {
  for (; bytes > 0; --bytes, token >>= 8) bytes_.push_back(static_cast<std::uint8_t>(token));
}

void TokenWriter::marker(std::span<const U32> words) {
  for (std::size_t i = 0; i < words.size(); ++i)
    put(U64{words[i]} << 32 | (kUserData2 + i % 2) << 16 | (isRdna_ ? 0x0209 : 0x8c82), 8);
}

void TokenWriter::waveStart() { put(isRdna_ ? 0x0c : 0x03, 4); }

// On RDNA it has 20 bits, and the four after them are a token that does nothing.
void TokenWriter::waveEnd() { isRdna_ ? put(0x15, 3) : put(0x06, 2); }

void TokenWriter::advanceTo(U64 cycle) {
  const U64 before = std::exchange(cycle_, cycle);
  isRdna_ ? put((cycle - before) << 12 | 1, 6) : put(cycle << 16 | 1, 8);
}

Buffer TokenWriter::finish(std::size_t size) && {
  bytes_.resize(std::min(size, bytes_.size()));
  bytes_.resize((bytes_.size() + 31) / 32 * 32);
  return std::move(bytes_);
}

std::vector<U32> markerWordsIn(Bytes stream, U32 sqttVersion) {
  const bool isRdna = sqttVersion > kSqttOfGfx9;
  std::vector<U32> words;
  for (std::size_t bit = 0, width = 1; width > 0 && bit + 64 <= 8 * stream.size(); bit += width) {
    const U64 token = tokenAt(stream, bit);
    width = widthOf(token, isRdna);
    if ((token & 15) == (isRdna ? 9 : 2) && (token >> 16 & 0xfffe) == kUserData2)
      words.push_back(static_cast<U32>(token >> 32));
  }
  return words;
}

}  // namespace hsareplay::rgp
