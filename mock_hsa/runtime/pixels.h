// How a colour is stored in an image's element.
#pragma once

#include "rocm/images.h"

namespace hsareplay::mock {

// Red, green, blue and alpha: integers for an integer format, and otherwise the bits of floats.
using Colour = std::array<std::uint32_t, 4>;

// One element of that colour. Empty for an unknown format.
Buffer encodePixel(const ImageFormat& format, const Colour& colour);

// Changes a row of RGBA elements of 8-bit channels from linear colours to sRGB's curve, or back.
void convertRgbCurve(std::span<std::uint8_t> row, bool toStandard);

}  // namespace hsareplay::mock
