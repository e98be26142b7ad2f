// The structures of HSA's image extension, and where an image's elements lie in linear memory.
//
// They have plain numbers where hsa_ext_image.h has enumerations, because a program or a trace may hold any
// value.
#pragma once

#include <array>

#include "os/types.h"

namespace hsareplay::inline rocm {

// A position or a size, in elements.
using ImageCoordinates = std::array<std::uint32_t, 3>;

struct ImageRegion {
  ImageCoordinates offset{};
  ImageCoordinates range{};
};

struct ImageFormat {
  std::uint32_t type = 0;
  std::uint32_t order = 0;

  // A letter of "rgba" for each channel, in the order of memory. Empty for an unknown order.
  std::string_view channels() const;
  // Whether the colours are in sRGB's curve.
  bool isStandardRgb() const;
  // The bits of red, green and blue if they share one word, and otherwise zeros.
  std::array<unsigned, 3> packedBits() const;
  // 0 for an unknown order or type.
  Word elementBytes() const;
  // What AMD's GPUs can do with the format in that geometry, as a mask of hsa_ext_image_capability_t.
  std::uint32_t capabilitiesIn(std::uint32_t geometry) const;

  bool operator==(const ImageFormat&) const = default;
};

// Rows of elements, in slices.
struct ImageLayout {
  // A size of 0 counts as 1. A pitch is raised to the least that holds the elements, so 0 leaves no gaps.
  ImageLayout(Word elementBytes, const std::array<Word, 3>& size, Word rowPitch, Word slicePitch);

  // Up to the end of the last element. Saturates.
  Word bytes() const;

  Word elementBytes;
  std::array<Word, 3> size;
  Word rowPitch;
  Word slicePitch;
};

struct ImageDescriptor {
  std::uint32_t geometry = 0;
  std::uint32_t padding = 0;
  Word width = 0;
  Word height = 0;
  Word depth = 0;
  Word layers = 0;
  ImageFormat format{};

  // How many coordinates select an element. An array's layer is the last of them.
  unsigned dimensions() const;
  ImageLayout layout(Word rowPitch = 0, Word slicePitch = 0) const;
};

}  // namespace hsareplay::inline rocm
