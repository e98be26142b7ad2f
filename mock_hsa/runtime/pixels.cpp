#include "mock_hsa/runtime/pixels.h"

#include <hsa/hsa_ext_image.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace hsareplay::mock {
namespace {

// The two directions of the curve in IEC 61966-2-1.
double standardRgbOf(double linear) {
  return linear <= 0.0031308 ? 12.92 * linear : 1.055 * std::pow(linear, 1 / 2.4) - 0.055;
}
double linearRgbOf(double standard) {
  return standard <= 0.04045 ? standard / 12.92 : std::pow((standard + 0.055) / 1.055, 2.4);
}

Word normalizedChannel(double value, unsigned bits, bool isSigned = false) {
  const auto largest = static_cast<double>((Word{1} << (isSigned ? bits - 1 : bits)) - 1);
  return std::isnan(value) ? 0 : asWord(std::llrint(std::clamp(value, isSigned ? -1.0 : 0.0, 1.0) * largest));
}

Word halfFloatOf(float value) {
  constexpr int kLeastExponent = -14;
  constexpr int kFractionBits = 10;
  constexpr Word kInfinity = 0x7c00;
  const Word sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7e00 : kInfinity);
  const int exponent = value == 0 ? kLeastExponent : std::max(std::ilogb(value), kLeastExponent);
  // The leading 1 of a normal number adds itself to the exponent's field.
  const Word significand = asWord(std::llrint(std::ldexp(std::fabs(value), kFractionBits - exponent)));
  return sign | std::min((asWord(exponent - kLeastExponent) << kFractionBits) + significand, kInfinity);
}

Word encodeChannel(const ImageFormat& format, std::uint32_t given, bool isAlpha, unsigned bits) {
  const auto real = std::bit_cast<float>(given);
  const std::int64_t most = (std::int64_t{1} << (bits - 1)) - 1;
  switch (format.type) {
    case HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT: return given;
    case HSA_EXT_IMAGE_CHANNEL_TYPE_HALF_FLOAT: return halfFloatOf(real);
    case HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT8:
    case HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT16:
    case HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT32:
      return asWord(std::clamp<std::int64_t>(static_cast<std::int32_t>(given), -most - 1, most));
    case HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8:
    case HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16:
    case HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32: return std::min<Word>(given, (Word{1} << bits) - 1);
    case HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT8:
    case HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT16: return normalizedChannel(real, bits, true);
    default: return normalizedChannel(format.isStandardRgb() && !isAlpha ? standardRgbOf(real) : real, bits);
  }
}

}  // namespace

Buffer encodePixel(const ImageFormat& format, const Colour& colour) {
  Buffer pixel;
  if (format.elementBytes() == 0) return pixel;
  const auto append = [&](Word value, Word bytes) {
    for (Word i = 0; i < bytes; ++i) pixel.push_back(static_cast<std::uint8_t>(value >> 8 * i));
  };
  if (const std::array<unsigned, 3> bits = format.packedBits(); bits[0] != 0) {
    Word word = 0;
    for (std::size_t i = 0; i < bits.size(); ++i)
      word = word << bits[i] | normalizedChannel(std::bit_cast<float>(colour[i]), bits[i]);
    append(word, format.elementBytes());
    return pixel;
  }
  for (const char channel : format.channels()) {
    const Word bytes = format.elementBytes() / format.channels().size();
    append(encodeChannel(format, colour[std::string_view("rgba").find(channel)], channel == 'a',
                         static_cast<unsigned>(8 * bytes)),
           bytes);
  }
  return pixel;
}

void convertRgbCurve(std::span<std::uint8_t> row, bool toStandard) {
  for (std::size_t i = 0; i < row.size(); ++i) {
    // Black is the same in both, and leaving it alone commits no page that was never written.
    if (i % 4 == 3 || row[i] == 0) continue;
    const double value = row[i] / 255.0;
    row[i] = static_cast<std::uint8_t>(
        normalizedChannel(toStandard ? standardRgbOf(value) : linearRgbOf(value), 8));
  }
}

}  // namespace hsareplay::mock
