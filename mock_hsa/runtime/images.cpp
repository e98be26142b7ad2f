#include "mock_hsa/runtime/images.h"

namespace hsareplay::mock {
namespace {

// The layers of an array of rows are its rows here. HIP gives their number as y, and from gfx10 on as z.
bool hasRowsAsLayers(const Image& image) { return image.descriptor.geometry == HSA_EXT_IMAGE_GEOMETRY_1DA; }

}  // namespace

ImageCoordinates Image::clip(const ImageCoordinates& origin, const ImageCoordinates& range) const {
  const auto within = [](Word size, Word start, Word count) {
    return static_cast<std::uint32_t>(std::min(count, size - std::min(size, start)));
  };
  const std::uint32_t width = within(layout.size[0], origin[0], range[0]);
  if (!hasRowsAsLayers(*this))
    return {width, within(layout.size[1], origin[1], range[1]), within(layout.size[2], origin[2], range[2])};
  const Word layer = Word{origin[1]} + origin[2];
  const std::uint32_t rows = within(layout.size[1], layer, range[1]);
  return {width, rows, rows == 0 ? 0 : within(layout.size[1], layer + rows - 1, range[2])};
}

Rows Image::at(const ImageCoordinates& origin) const {
  Rows side{data + origin[0] * layout.elementBytes, layout.rowPitch,
            hasRowsAsLayers(*this) ? layout.rowPitch : layout.slicePitch};
  side.address = side.row(origin[1], origin[2]);
  return side;
}

}  // namespace hsareplay::mock
