// Images and samplers.
//
// A GPU tiles an image whose layout is opaque. Here it is linear with no gaps, which is the smallest layout
// that there is, so the image also fits into the memory that a recorded program allocated for a tiled one.
#pragma once

#include "mock_hsa/runtime/handle_table.h"
#include "mock_hsa/runtime/memory.h"
#include "mock_hsa/runtime/pixels.h"

namespace hsareplay::mock {

struct Image {
  // How much of a box lies inside the image. A GPU passes over the rest.
  ImageCoordinates clip(const ImageCoordinates& origin, const ImageCoordinates& range) const;
  Rows at(const ImageCoordinates& origin) const;
  Extent extentOf(const ImageCoordinates& range) const {
    return {range[0] * layout.elementBytes, range[1], range[2]};
  }

  // The handle points to this, and HIP copies it into a texture object. Only kernels give it a meaning.
  alignas(16) std::array<std::uint32_t, 12> resource;
  const Part* agent;
  ImageDescriptor descriptor;
  ImageLayout layout;
  Word data;
  std::optional<std::weak_ptr<Allocation>> allocation;  // If the data was in one.
};

struct Sampler {
  alignas(16) std::array<std::uint32_t, 8> resource{};
};

using Images = HandleTable<Image, HSA_STATUS_ERROR_INVALID_ARGUMENT>;
using Samplers = HandleTable<Sampler, HSA_STATUS_ERROR_INVALID_ARGUMENT>;

}  // namespace hsareplay::mock
