#include "rocm/images.h"

#include <hsa/hsa_ext_image.h>

#include <algorithm>

#include "rocm/api/decoding.h"

namespace hsareplay::inline rocm {
namespace {

// Sets of channel types, with a bit for each.
constexpr std::uint32_t kNormalizedTypes = 0x000f;  // Of 8 and 16 bits.
constexpr std::uint32_t kPackedTypes = 0x00e0;
constexpr std::uint32_t kIntegerTypes = 0x3f00;
constexpr std::uint32_t kFloatTypes = 0xc000;
constexpr std::uint32_t kPlainTypes = kNormalizedTypes | kIntegerTypes | kFloatTypes;
constexpr std::uint32_t kByteTypes =
    1 << HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT8 | 1 << HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8 |
    1 << HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT8 | 1 << HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8;
constexpr std::uint32_t kDepthTypes =
    1 << HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT16 | 1 << HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT;

struct ChannelOrder {
  std::string_view channels;
  std::uint32_t supportedTypes = 0;
};

// By hsa_ext_image_channel_order_t.
constexpr ChannelOrder kChannelOrders[] = {
    {"a", kPlainTypes},
    {"r", kPlainTypes},
    {"r"},  // RX
    {"rg", kPlainTypes},
    {"rg"},  // RGX
    {"ra", kPlainTypes},
    {"rgb", kPackedTypes},
    {"rgb"},  // RGBX
    {"rgba", kPlainTypes},
    {"bgra", kByteTypes},
    {"argb", kByteTypes},
    {"abgr"},
    {"rgb"},                                               // SRGB
    {"rgb"},                                               // SRGBX
    {"rgba", 1 << HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8},  // SRGBA
    {"bgra"},                                              // SBGRA
    {"r", kNormalizedTypes | kFloatTypes},                 // INTENSITY
    {"r", kNormalizedTypes | kFloatTypes},                 // LUMINANCE
    {"r", kDepthTypes},                                    // DEPTH
    {"r"},                                                 // DEPTH_STENCIL
};

// By hsa_ext_image_channel_type_t. A packed type has one word for all channels.
constexpr Word kChannelBytes[] = {1, 2, 1, 2, 3, 2, 2, 4, 1, 2, 4, 1, 2, 4, 2, 4};

}  // namespace

std::string_view ImageFormat::channels() const {
  return order < std::size(kChannelOrders) ? kChannelOrders[order].channels : "";
}

bool ImageFormat::isStandardRgb() const {
  return order >= HSA_EXT_IMAGE_CHANNEL_ORDER_SRGB && order <= HSA_EXT_IMAGE_CHANNEL_ORDER_SBGRA;
}

std::array<unsigned, 3> ImageFormat::packedBits() const {
  switch (type) {
    case HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_555: return {5, 5, 5};
    case HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_565: return {5, 6, 5};
    case HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_101010: return {10, 10, 10};
    default: return {};
  }
}

Word ImageFormat::elementBytes() const {
  if (type >= std::size(kChannelBytes) || channels().empty()) return 0;
  return kChannelBytes[type] * (packedBits()[0] != 0 ? 1 : channels().size());
}

std::uint32_t ImageFormat::capabilitiesIn(std::uint32_t geometry) const {
  if (elementBytes() == 0 || geometry > HSA_EXT_IMAGE_GEOMETRY_2DADEPTH ||
      (kChannelOrders[order].supportedTypes >> type & 1) == 0)
    return 0;
  const bool isDepth = order == HSA_EXT_IMAGE_CHANNEL_ORDER_DEPTH;
  if (geometry >= HSA_EXT_IMAGE_GEOMETRY_2DDEPTH && !isDepth) return 0;
  if (geometry == HSA_EXT_IMAGE_GEOMETRY_1DB && (isStandardRgb() || packedBits()[0] == 5)) return 0;
  if (isStandardRgb()) return HSA_EXT_IMAGE_CAPABILITY_READ_ONLY;
  return HSA_EXT_IMAGE_CAPABILITY_READ_ONLY | HSA_EXT_IMAGE_CAPABILITY_WRITE_ONLY |
         (isDepth ? 0 : HSA_EXT_IMAGE_CAPABILITY_READ_WRITE);
}

ImageLayout::ImageLayout(Word elementBytes, const std::array<Word, 3>& size, Word rowPitch, Word slicePitch)
    : elementBytes(std::max<Word>(elementBytes, 1)),
      size{std::max<Word>(size[0], 1), std::max<Word>(size[1], 1), std::max<Word>(size[2], 1)},
      // ROCr counts pitches in whole elements.
      rowPitch(std::max(rowPitch - rowPitch % this->elementBytes,
                        saturatingMultiplyAdd(this->size[0], this->elementBytes, 0))),
      slicePitch(std::max(slicePitch - slicePitch % this->elementBytes,
                          saturatingMultiplyAdd(this->size[1], this->rowPitch, 0))) {}

Word ImageLayout::bytes() const {
  const Word row = saturatingMultiplyAdd(size[0], elementBytes, 0);
  return saturatingMultiplyAdd(size[2] - 1, slicePitch, saturatingMultiplyAdd(size[1] - 1, rowPitch, row));
}

unsigned ImageDescriptor::dimensions() const {
  switch (geometry) {
    case HSA_EXT_IMAGE_GEOMETRY_1D:
    case HSA_EXT_IMAGE_GEOMETRY_1DB: return 1;
    case HSA_EXT_IMAGE_GEOMETRY_1DA:
    case HSA_EXT_IMAGE_GEOMETRY_2D:
    case HSA_EXT_IMAGE_GEOMETRY_2DDEPTH: return 2;
    default: return 3;
  }
}

ImageLayout ImageDescriptor::layout(Word rowPitch, Word slicePitch) const {
  if (geometry == HSA_EXT_IMAGE_GEOMETRY_1DA)
    return {format.elementBytes(), {width, layers, 1}, std::max(rowPitch, slicePitch), 0};
  const Word slices = geometry == HSA_EXT_IMAGE_GEOMETRY_3D ? depth : layers;
  return {format.elementBytes(),
          {width, dimensions() > 1 ? height : 1, dimensions() > 2 ? slices : 1},
          rowPitch,
          dimensions() > 2 ? slicePitch : 0};
}

}  // namespace hsareplay::inline rocm
