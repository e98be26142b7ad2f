#include "rocm/hip/blit_kernels.h"

#include <bit>

#include "rocm/code/kernel_name.h"

namespace hsareplay::inline rocm {
namespace {

// A size that saturates is out of any object's reach, where one that wrapped might not be.
Word saturatingProduct(Word a, Word b) { return saturatingMultiplyAdd(a, b, 0); }

// One dispatch, as its kernel sees it.
class BlitLaunch {
 public:
  BlitLaunch(const KernelMetadata& kernel, const AqlPacket& dispatch, Bytes arguments)
      : kernel_(kernel),
        packet_(std::bit_cast<hsa_kernel_dispatch_packet_t>(dispatch.asOrdinaryDispatch().words)),
        arguments_(arguments) {}

  // An argument or, of a vector of four words, one component.
  Word operator()(std::size_t index, std::size_t component = 0) const {
    const KernelArgument& argument = kernel_.arguments[index];
    Word value = 0;
    std::memcpy(&value, arguments_.data() + argument.offset + component * sizeof value,
                std::min<std::size_t>(argument.size, sizeof value));
    return value;
  }

  // A vector of four 32-bit numbers.
  std::array<std::uint32_t, 4> quad(std::size_t index) const {
    return std::bit_cast<std::array<std::uint32_t, 4>>(std::array{(*this)(index, 0), (*this)(index, 1)});
  }
  ImageCoordinates coordinates(std::size_t index) const {
    const auto [x, y, z, unused] = quad(index);
    return {x, y, z};
  }
  Blit::ImageCorner corner(std::size_t image, std::size_t origin) const {
    return {(*this)(image), coordinates(origin)};
  }

  // A kernel with one work-item for each element gets no further than its grid.
  Word withinGrid(std::size_t dimension, Word count) const {
    return std::min<Word>(
        count, std::array{packet_.grid_size_x, packet_.grid_size_y, packet_.grid_size_z}[dimension]);
  }

 private:
  const KernelMetadata& kernel_;
  hsa_kernel_dispatch_packet_t packet_;
  Bytes arguments_;
};

Blit copyBlit(const Rows& to, const Rows& from, const Extent& extent) {
  return {.kind = Blit::Kind::Copy, .to = to, .from = from, .extent = extent};
}

Blit fillBlit(const Rows& to, Word pattern, Word patternBytes, const Extent& extent) {
  return {.kind = Blit::Kind::Fill,
          .to = to,
          .extent = patternBytes != 0 ? extent : Extent{},
          .pattern = pattern,
          .patternBytes = patternBytes};
}

// Several kernels begin with a pointer for each element width, narrowest first, and use one that is not null.
struct TypedPointer {
  Word address;
  Word width;
};

TypedPointer widestOf(const BlitLaunch& launch, std::size_t pointers) {
  std::size_t index = pointers - 1;
  while (index > 0 && launch(index) == 0) --index;
  return {launch(index), Word{1} << index};
}

// Four pointers, the pattern, its length, an offset, and a count of patterns.
Blit fillByCount(const BlitLaunch& launch) {
  const auto [base, width] = widestOf(launch, 4);
  const Word patternBytes = launch(5) * width;
  return fillBlit({base + launch(6) * width}, launch(4), patternBytes,
                  {saturatingProduct(launch.withinGrid(0, launch(7)), patternBytes)});
}

// A pattern that starts before the end is written whole.
Blit fillUpTo(Word start, Word end, Word pattern, Word patternBytes) {
  const Word count = end > start && patternBytes != 0 ? (end - start - 1) / patternBytes + 1 : 0;
  return fillBlit({start}, pattern, patternBytes, {saturatingProduct(count, patternBytes)});
}

// Five pointers, the pattern, its length, an offset, the end, and a stride.
Blit fillTypedToEnd(const BlitLaunch& launch) {
  const auto [base, width] = widestOf(launch, 5);
  return fillUpTo(base + launch(7) * width, launch(8), launch(5), launch(6) * width);
}

// The start, the pattern, its length, the element width, the end, and how to share out the work.
Blit fillToEnd(const BlitLaunch& launch) {
  return fillUpTo(launch(0), launch(4), launch(1), launch(2) * launch(3));
}

// The start, the pattern, and copies of it. From the argument `Tiles` on: a count of 16-byte tiles, two that
// share out the work, the pattern's length, five that place the parts, and four 16-bit counts. Those are of
// the bytes and the words before the tiles, and of the words and the bytes after them.
template <std::size_t Tiles>
Blit fillAroundTiles(const BlitLaunch& launch) {
  const auto counts = std::bit_cast<std::array<std::uint16_t, 4>>(launch(Tiles + 9));
  const Word around = counts[0] + sizeof(Word) * (Word{counts[1]} + counts[2]) + counts[3];
  return fillBlit({launch(0)}, launch(1), launch(Tiles + 3),
                  {saturatingMultiplyAdd(launch(Tiles), 16, around)});
}

// Four pointers, the pattern, its length, an offset, the width, the height and the pitch.
Blit fillRectangle(const BlitLaunch& launch) {
  const auto [base, width] = widestOf(launch, 4);
  return fillBlit({base + launch(6) * width, saturatingProduct(launch(9), width)}, launch(4),
                  launch(5) * width,
                  {launch.withinGrid(0, launch(7)) * width, launch.withinGrid(1, launch(8))});
}

// The source, the destination, an offset into each, a count of work-items, and the bytes that the last one
// copies. The others copy four each, unless that number is 8, when all copy one.
Blit copyByCount(const BlitLaunch& launch) {
  constexpr Word kBytewise = 8;
  const Word items = launch.withinGrid(0, launch(4));
  Word bytes = items;
  if (launch(5) != kBytewise && items > 0)
    bytes = items < launch(4) ? 4 * items : 4 * (items - 1) + launch(5);
  return copyBlit({launch(1) + launch(3)}, {launch(0) + launch(2)}, {bytes});
}

// The source, the destination, an offset into each, the size, and how to share out the work.
Blit copyFromOffsets(const BlitLaunch& launch) {
  return copyBlit({launch(1) + launch(3)}, {launch(0) + launch(2)}, {launch(4)});
}

// The source, the destination, the size, and how to share out the work.
Blit copyBySize(const BlitLaunch& launch) { return copyBlit({launch(1)}, {launch(0)}, {launch(2)}); }

Word alignedWidth(Word alignment) { return alignment == 16 ? 16 : 4; }

// The source, the destination, an offset into each, a count, and the element width.
Blit copyElements(const BlitLaunch& launch) {
  const Word width = alignedWidth(launch(5));
  return copyBlit({launch(1) + launch(3) * width}, {launch(0) + launch(2) * width},
                  {launch.withinGrid(0, launch(4)) * width});
}

// The source, the destination, the row pitch, slice pitch and offset of each, and the size with the element
// width.
template <bool Aligned>
Blit copyBox(const BlitLaunch& launch) {
  const Word width = Aligned ? alignedWidth(launch(4, 3)) : 1;
  const auto side = [&](std::size_t pointer, std::size_t layout) {
    return Rows{launch(pointer) + launch(layout, 2) * width, saturatingProduct(launch(layout, 0), width),
                saturatingProduct(launch(layout, 1), width)};
  };
  return copyBlit(side(1, 3), side(0, 2),
                  {launch.withinGrid(0, launch(4, 0)) * width, launch.withinGrid(1, launch(4, 1)),
                   launch.withinGrid(2, launch(4, 2))});
}

// Sets the buffer's side of a copy with an image, and the size. The arguments from `size` on are the box, the
// format and the buffer's pitches in elements. The offset counts the element's words of at most 32 bits.
Blit withBuffer(Blit blit, const BlitLaunch& launch, Word address, Word offset, std::size_t size) {
  // The format is the number of channels and the bytes in each, rounded down where channels share a word.
  const std::array format = launch.quad(size + 1);
  const Word element =
      std::bit_ceil(std::clamp<Word>(Word{format[0]} * format[1], format[0] == 3 ? 2 : 1, 16));
  blit.box = launch.coordinates(size);
  blit.extent = {blit.box[0] * element, blit.box[1], blit.box[2]};
  const Word start = address + offset * (element < sizeof(std::uint32_t) ? element : sizeof(std::uint32_t));
  const Rows buffer{start, saturatingProduct(launch(size + 2, 0), element),
                    saturatingProduct(launch(size + 2, 1), element)};
  (blit.kind == Blit::Kind::ToImage ? blit.from : blit.to) = buffer;
  return blit;
}

// The buffer, the image, an origin in each, the size, the format and the buffer's pitches.
Blit copyBufferToImage(const BlitLaunch& launch) {
  return withBuffer({.kind = Blit::Kind::ToImage, .toImage = launch.corner(1, 3)}, launch, launch(0),
                    launch(2), 4);
}

// The image, the buffer as three kinds of pointer, an origin in each, the size, the format and the pitches.
Blit copyImageToBuffer(const BlitLaunch& launch) {
  return withBuffer({.kind = Blit::Kind::FromImage, .fromImage = launch.corner(0, 4)}, launch, launch(1),
                    launch(5), 6);
}

// The source, the destination, an origin in each, and the size.
Blit copyBetweenImages(const BlitLaunch& launch) {
  return {.kind = Blit::Kind::WithinImages,
          .toImage = launch.corner(1, 3),
          .fromImage = launch.corner(0, 2),
          .box = launch.coordinates(4)};
}

// The image, the colour as floats, as integers and as unsigned ones, the origin, the size, and which colour
// counts.
Blit fillImage(const BlitLaunch& launch) {
  const bool isValid = launch(6) <= 2;
  return {.kind = Blit::Kind::WithinImages,
          .toImage = launch.corner(0, 4),
          .box = isValid ? launch.coordinates(5) : ImageCoordinates{},
          .colour = launch.quad(isValid ? 1 + launch(6) : 1)};
}

Blit writeStreamValue(const BlitLaunch& launch) {
  const ValueWrite write = ValueWrite::of({launch(0), launch(1), launch(2)});
  return {.kind = Blit::Kind::WriteValue,
          .to = {write.address},
          .extent = {write.bytes},
          .value = write.value.value_or(0)};
}

template <bool Subtracts>
Blit addStreamValue(const BlitLaunch& launch) {
  Blit blit = writeStreamValue(launch);
  blit.addsValue = true;
  if (Subtracts) blit.value = 0 - blit.value;
  return blit;
}

Blit awaitStreamValue(const BlitLaunch& launch) {
  const ValueWait wait = ValueWait::of({launch(0), launch(1), launch(2), launch(3), launch(4)});
  return {.kind = Blit::Kind::WaitForValue, .from = {wait.address}, .extent = {wait.bytes}, .wait = wait};
}

Blit prepareState(const BlitLaunch&) { return {.kind = Blit::Kind::Preparation}; }

struct BlitVariant {
  std::string_view name;
  // For each argument: p for a pointer, i for an image, 4 or 8 bytes, q for 16 bytes, or v for four words.
  // Empty if the arguments do not matter.
  std::string_view signature;
  Blit (*decode)(const BlitLaunch&);
};

constexpr BlitVariant kBlitVariants[] = {
    {"fillBufferAligned", "ppppp488", fillByCount},                  // ROCm 5.2 to 6.0
    {"fillBufferAligned", "pppppp4884", fillTypedToEnd},             // 6.1
    {"fillBufferAligned", "pp4484", fillToEnd},                      // From 6.2
    {"fillBufferAligned", "pp44844", fillToEnd},                     // Later, with the work-group's size
    {"fillBufferUnAligned", "ppq8888888pppp8", fillAroundTiles<5>},  // These two have replaced it
    {"fillBufferUnAligned", "ppq88888pppp8", fillAroundTiles<3>},
    {"fillBufferAligned2D", "ppppp48888", fillRectangle},
    {"copyBuffer", "pp8884", copyByCount},         // 5.2 to 6.0
    {"copyBuffer", "pp8884484", copyFromOffsets},  // 6.1
    {"copyBuffer", "pp84484", copyBySize},         // From 6.2
    {"copyBuffer", "pp844844", copyBySize},        // Later, with the work-group's size
    {"copyBufferAligned", "pp8884", copyElements},
    {"copyBufferRect", "ppvvv", copyBox<false>},
    {"copyBufferRectAligned", "ppvvv", copyBox<true>},
    {"copyBufferToImage", "pivqqqv", copyBufferToImage},
    {"copyImageToBuffer", "ipppqvqqv", copyImageToBuffer},
    {"copyImage", "iiqqq", copyBetweenImages},
    {"copyImage1DA", "iiqqq", copyBetweenImages},
    {"fillImage", "iqqqqq4", fillImage},
    {"streamOpsWrite", "pp88", writeStreamValue},  // 5.2 to 6.1, with a size that goes unused
    {"streamOpsWrite", "pp8", writeStreamValue},
    {"streamOpsIncrement", "pp8", addStreamValue<false>},
    {"streamOpsDecrement", "pp8", addStreamValue<true>},
    {"streamOpsWait", "pp888", awaitStreamValue},
    {"initHeap", "", prepareState},
    {"gwsInit", "", prepareState},
};

std::string signatureOf(const KernelMetadata& kernel) {
  const auto letter = [](const KernelArgument& argument) {
    if (argument.kind == "global_buffer" && argument.size == sizeof(Word)) return 'p';
    if (argument.kind == "image" && argument.size == sizeof(Word)) return 'i';
    if (argument.kind != "by_value") return '?';
    switch (argument.size) {
      case 4: return '4';
      case 8: return '8';
      case 16: return 'q';
      case 32: return 'v';
      default: return '?';
    }
  };
  std::string signature;
  for (const KernelArgument& argument : kernel.arguments) {
    if (argument.isHidden()) break;
    signature += letter(argument);
  }
  return signature;
}

const BlitVariant* blitVariantOf(const KernelMetadata& kernel) {
  if (!kernel.name.starts_with(kHipKernelPrefix)) return nullptr;
  const std::string_view name = std::string_view(kernel.name).substr(kHipKernelPrefix.size());
  const std::string signature = signatureOf(kernel);
  const auto* found = std::ranges::find_if(kBlitVariants, [&](const BlitVariant& variant) {
    return variant.name == name && (variant.signature.empty() || variant.signature == signature);
  });
  return found != std::end(kBlitVariants) ? found : nullptr;
}

}  // namespace

bool isKnownBlit(const KernelMetadata& kernel) { return blitVariantOf(kernel) != nullptr; }

std::optional<Blit> blitOf(const KernelMetadata& kernel, const AqlPacket& dispatch, Bytes arguments) {
  const BlitVariant* variant = blitVariantOf(kernel);
  if (variant == nullptr) return std::nullopt;
  for (const KernelArgument& argument : std::span(kernel.arguments).first(variant->signature.size())) {
    if (Word{argument.offset} + argument.size > arguments.size()) return std::nullopt;
  }
  return variant->decode(BlitLaunch(kernel, dispatch, arguments));
}

}  // namespace hsareplay::inline rocm
