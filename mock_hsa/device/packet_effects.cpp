// The kernels that HIP compiles for itself, to fill and copy buffers and images, write a value and wait for
// one.
//
// Their parameters changed between ROCm versions while their names did not, and the compiler drops the
// parameters' names. So a variant is known by its name together with the kinds and sizes of its arguments.
#include "mock_hsa/device/packet_effects.h"

#include <fmt/core.h>

#include "os/text/printable.h"
#include "rocm/api/decoding.h"
#include "rocm/code/kernel_name.h"

namespace hsareplay::mock {
namespace {

using Use = ReachableMemory::Use;
using KernelOutcome = PacketEffects::Outcome;
using Extent = Transfer::Extent;
using Pitched = Transfer::Side;

// A size that saturates is out of any object's reach, where one that wrapped might not be.
Word saturatingProduct(Word a, Word b) { return saturatingMultiplyAdd(a, b, 0); }

// Thrown for an argument that names no image of the mock's, as when replay could not translate it.
struct UnknownImage {};

// One dispatch, as its kernel sees it. Given `planned`, it only notes there what it would write.
class Launch {
 public:
  Launch(const KernelMetadata& kernel, const AqlPacket& packet, ReachableMemory& memory, const Images* images,
         std::optional<ValueWrite>* planned = nullptr)
      : kernel_(kernel),
        packet_(std::bit_cast<hsa_kernel_dispatch_packet_t>(packet.asOrdinaryDispatch().words)),
        memory_(memory),
        images_(images),
        planned_(planned),
        kernargs_(memory.toHost(toWord(packet_.kernarg_address), kernel.kernargSize, Use::Read)) {}

  // An argument or, of a vector of four words, one component.
  Word operator()(std::size_t index, std::size_t component = 0) const {
    const KernelArgument& argument = kernel_.arguments[index];
    Word value = 0;
    std::memcpy(&value, toPointer<const char>(kernargs_ + argument.offset + component * sizeof value),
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
  const Image& image(std::size_t index) const {
    const Image* image = images_ != nullptr ? images_->find((*this)(index)) : nullptr;
    if (image == nullptr) throw UnknownImage{};
    return *image;
  }

  // A kernel with one work-item for each element gets no further than its grid.
  Word withinGrid(std::size_t dimension, Word count) const {
    return std::min<Word>(
        count, std::array{packet_.grid_size_x, packet_.grid_size_y, packet_.grid_size_z}[dimension]);
  }

  Word reach(Word address, Word size, Use use) const { return memory_.toHost(address, size, use); }

  void copy(Pitched to, Pitched from, const Extent& extent) const {
    if (extent.empty()) return;
    from = reach(from, extent, Use::Read);
    to = reach(to, extent, Use::Write);
    if (!isOnlyPlanned({to.address, extent.spanIn(to)})) Transfer{to, from, extent}.run();
  }

  void fill(const Pitched& to, Word pattern, Word patternBytes, const Extent& extent) const {
    if (extent.empty() || patternBytes == 0) return;
    fill(to, {toPointer<const std::uint8_t>(reach(pattern, patternBytes, Use::Read)), patternBytes}, extent);
  }

  void fill(const Pitched& to, Bytes pattern, const Extent& extent) const {
    if (extent.empty()) return;
    const Pitched rows = reach(to, extent, Use::Write);
    if (!isOnlyPlanned({rows.address, extent.spanIn(rows)})) fillRows(rows, extent, pattern);
  }

  bool isOnlyPlanned(const ValueWrite& write) const {
    if (planned_ != nullptr) *planned_ = write;
    return planned_ != nullptr;
  }

 private:
  Pitched reach(Pitched memory, const Extent& extent, Use use) const {
    memory.address = reach(memory.address, extent.spanIn(memory), use);
    return memory;
  }

  const KernelMetadata& kernel_;
  hsa_kernel_dispatch_packet_t packet_;
  ReachableMemory& memory_;
  const Images* images_;
  std::optional<ValueWrite>* planned_;
  Word kernargs_;
};

// Several kernels begin with a pointer for each element width, narrowest first, and use one that is not null.
struct TypedPointer {
  Word address;
  Word width;
};

TypedPointer widestOf(const Launch& launch, std::size_t pointers) {
  std::size_t index = pointers - 1;
  while (index > 0 && launch(index) == 0) --index;
  return {launch(index), Word{1} << index};
}

// Four pointers, the pattern, its length, an offset, and a count of patterns.
void fillByCount(const Launch& launch) {
  const auto [base, width] = widestOf(launch, 4);
  const Word patternBytes = launch(5) * width;
  launch.fill({base + launch(6) * width}, launch(4), patternBytes,
              {saturatingProduct(launch.withinGrid(0, launch(7)), patternBytes)});
}

// A pattern that starts before the end is written whole.
void fillUpTo(const Launch& launch, Word start, Word end, Word pattern, Word patternBytes) {
  if (end <= start || patternBytes == 0) return;
  launch.fill({start}, pattern, patternBytes,
              {saturatingProduct((end - start - 1) / patternBytes + 1, patternBytes)});
}

// Five pointers, the pattern, its length, an offset, the end, and a stride.
void fillTypedToEnd(const Launch& launch) {
  const auto [base, width] = widestOf(launch, 5);
  fillUpTo(launch, base + launch(7) * width, launch(8), launch(5), launch(6) * width);
}

// The start, the pattern, its length, the element width, the end, and a stride.
void fillToEnd(const Launch& launch) {
  fillUpTo(launch, launch(0), launch(4), launch(1), launch(2) * launch(3));
}

// Four pointers, the pattern, its length, an offset, the width, the height and the pitch.
void fillRectangle(const Launch& launch) {
  const auto [base, width] = widestOf(launch, 4);
  launch.fill({base + launch(6) * width, saturatingProduct(launch(9), width)}, launch(4), launch(5) * width,
              {launch.withinGrid(0, launch(7)) * width, launch.withinGrid(1, launch(8))});
}

// The source, the destination, an offset into each, a count of work-items, and the bytes that the last one
// copies. The others copy four each, unless that number is 8, when all copy one.
void copyByCount(const Launch& launch) {
  constexpr Word kBytewise = 8;
  const Word items = launch.withinGrid(0, launch(4));
  Word bytes = items;
  if (launch(5) != kBytewise && items > 0)
    bytes = items < launch(4) ? 4 * items : 4 * (items - 1) + launch(5);
  launch.copy({launch(1) + launch(3)}, {launch(0) + launch(2)}, {bytes});
}

// The source, the destination, an offset into each, the size, and how to share out the work.
void copyFromOffsets(const Launch& launch) {
  launch.copy({launch(1) + launch(3)}, {launch(0) + launch(2)}, {launch(4)});
}

// The source, the destination, the size, and how to share out the work.
void copyBySize(const Launch& launch) { launch.copy({launch(1)}, {launch(0)}, {launch(2)}); }

Word alignedWidth(Word alignment) { return alignment == 16 ? 16 : 4; }

// The source, the destination, an offset into each, a count, and the element width.
void copyElements(const Launch& launch) {
  const Word width = alignedWidth(launch(5));
  launch.copy({launch(1) + launch(3) * width}, {launch(0) + launch(2) * width},
              {launch.withinGrid(0, launch(4)) * width});
}

// The source, the destination, the row pitch, slice pitch and offset of each, and the size with the element
// width.
template <bool Aligned>
void copyBox(const Launch& launch) {
  const Word width = Aligned ? alignedWidth(launch(4, 3)) : 1;
  const auto side = [&](std::size_t pointer, std::size_t layout) {
    return Pitched{launch(pointer) + launch(layout, 2) * width, saturatingProduct(launch(layout, 0), width),
                   saturatingProduct(launch(layout, 1), width)};
  };
  launch.copy(side(1, 3), side(0, 2),
              {launch.withinGrid(0, launch(4, 0)) * width, launch.withinGrid(1, launch(4, 1)),
               launch.withinGrid(2, launch(4, 2))});
}

// The buffer's side of a copy with an image. Its offset counts the element's words of at most 32 bits, and
// its pitches count elements.
Pitched bufferBeside(const Image& image, const Launch& launch, Word address, std::size_t offset,
                     std::size_t pitches) {
  const Word element = image.layout.elementBytes;
  return {address + launch(offset) * std::min<Word>(element, sizeof(std::uint32_t)),
          saturatingProduct(launch(pitches, 0), element), saturatingProduct(launch(pitches, 1), element)};
}

// The buffer, the image, an origin in each, the size, the format and the buffer's pitches.
void copyBufferToImage(const Launch& launch) {
  const Image& image = launch.image(1);
  const ImageCoordinates origin = launch.coordinates(3);
  launch.copy(image.at(origin), bufferBeside(image, launch, launch(0), 2, 6),
              image.extentOf(image.clip(origin, launch.coordinates(4))));
}

// The image, the buffer as three kinds of pointer, an origin in each, the size, the format and the pitches.
void copyImageToBuffer(const Launch& launch) {
  const Image& image = launch.image(0);
  const ImageCoordinates origin = launch.coordinates(4);
  launch.copy(bufferBeside(image, launch, launch(1), 5, 8), image.at(origin),
              image.extentOf(image.clip(origin, launch.coordinates(6))));
}

// The source, the destination, an origin in each, and the size. HIP gives the two images one format.
void copyBetweenImages(const Launch& launch) {
  const Image& source = launch.image(0);
  const Image& destination = launch.image(1);
  if (source.layout.elementBytes != destination.layout.elementBytes) throw UnknownImage{};
  const ImageCoordinates from = launch.coordinates(2);
  const ImageCoordinates to = launch.coordinates(3);
  launch.copy(destination.at(to), source.at(from),
              source.extentOf(destination.clip(to, source.clip(from, launch.coordinates(4)))));
}

// The image, the colour as floats, as integers and as unsigned ones, the origin, the size, and which colour
// counts.
void fillImage(const Launch& launch) {
  const Image& image = launch.image(0);
  const ImageCoordinates origin = launch.coordinates(4);
  if (launch(6) > 2) return;
  launch.fill(image.at(origin), encodePixel(image.descriptor.format, launch.quad(1 + launch(6))),
              image.extentOf(image.clip(origin, launch.coordinates(5))));
}

Word reachStreamValue(const Launch& launch, Word address, Word bytes, Use use) {
  if (address % bytes != 0) throw Unreachable{address};
  return launch.reach(address, bytes, use);
}

void writeStreamValue(const Launch& launch) {
  ValueWrite write = ValueWrite::of({launch(0), launch(1), launch(2)});
  write.address = reachStreamValue(launch, write.address, write.bytes, Use::Write);
  if (launch.isOnlyPlanned(write)) return;
  if (write.bytes == sizeof(Word)) {
    __atomic_store_n(toPointer<Word>(write.address), launch(2), __ATOMIC_RELEASE);
  } else {
    __atomic_store_n(toPointer<std::uint32_t>(write.address), static_cast<std::uint32_t>(launch(2)),
                     __ATOMIC_RELEASE);
  }
}

ValueWait streamWaitOf(const Launch& launch) {
  ValueWait wait = ValueWait::of({launch(0), launch(1), launch(2), launch(3), launch(4)});
  wait.address = reachStreamValue(launch, wait.address, wait.bytes, Use::Read);
  return wait;
}

KernelOutcome awaitStreamValue(const Launch& launch) {
  const ValueWait wait = streamWaitOf(launch);
  const Word found = wait.bytes == sizeof(Word)
                         ? __atomic_load_n(toPointer<Word>(wait.address), __ATOMIC_ACQUIRE)
                         : __atomic_load_n(toPointer<std::uint32_t>(wait.address), __ATOMIC_ACQUIRE);
  return wait.accepts(found) ? KernelOutcome{} : KernelOutcome{KernelOutcome::Waiting, wait.address};
}

struct HipKernelVariant {
  std::string_view name;
  // For each argument: p for a pointer, i for an image, 4 or 8 bytes, q for four 32-bit numbers, or v for
  // four words.
  std::string_view signature;
  void (*run)(const Launch&);
};

// Those that always finish, which is all but streamOpsWait.
constexpr HipKernelVariant kHipKernelVariants[] = {
    {"fillBufferAligned", "ppppp488", fillByCount},       // ROCm 5.2 to 6.0
    {"fillBufferAligned", "pppppp4884", fillTypedToEnd},  // 6.1
    {"fillBufferAligned", "pp4484", fillToEnd},           // 6.2 and 6.3
    {"fillBufferAligned2D", "ppppp48888", fillRectangle},
    {"copyBuffer", "pp8884", copyByCount},         // 5.2 to 6.0
    {"copyBuffer", "pp8884484", copyFromOffsets},  // 6.1
    {"copyBuffer", "pp84484", copyBySize},         // 6.2 and 6.3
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

bool waitsForValue(const KernelMetadata& kernel) {
  return kernel.name == kStreamWaitKernel && signatureOf(kernel) == "pp888";
}

// Null unless the kernel is one of HIP's that always finish.
const HipKernelVariant* variantOf(const KernelMetadata& kernel) {
  if (!kernel.name.starts_with(kHipKernelPrefix)) return nullptr;
  const std::string_view name = std::string_view(kernel.name).substr(kHipKernelPrefix.size());
  const std::string signature = signatureOf(kernel);
  const auto* found = std::ranges::find_if(kHipKernelVariants, [&](const HipKernelVariant& variant) {
    return variant.name == name && variant.signature == signature;
  });
  return found != std::end(kHipKernelVariants) ? found : nullptr;
}

}  // namespace

const KernelMetadata* PacketEffects::metadataOf(const AqlPacket& packet) const {
  const Symbol* symbol = loader_.kernelOf(packet);
  return symbol != nullptr ? symbol->code.metadata.get() : nullptr;
}

std::optional<ValueWait> PacketEffects::waitOf(const AqlPacket& packet) {
  const KernelMetadata* kernel = metadataOf(packet);
  if (kernel == nullptr || !waitsForValue(*kernel)) return std::nullopt;
  try {
    return streamWaitOf(Launch(*kernel, packet, reachable_, images_));
  } catch (const Unreachable&) {
    return std::nullopt;
  }
}

std::optional<ValueWrite> PacketEffects::writeOf(const AqlPacket& packet, const std::set<Word>& awaited) {
  const KernelMetadata* kernel = metadataOf(packet);
  if (kernel == nullptr || waitsForValue(*kernel)) return std::nullopt;
  std::optional<ValueWrite> planned;
  try {
    const Launch launch(*kernel, packet, reachable_, images_, &planned);
    if (const HipKernelVariant* variant = variantOf(*kernel)) variant->run(launch);
    if (kernel->name.starts_with(kHipKernelPrefix)) return planned;
    for (std::size_t i = 0; i < kernel->arguments.size(); ++i) {
      if (kernel->arguments[i].kind == "global_buffer" && awaited.contains(launch(i)))
        return ValueWrite{launch(i), 1};
    }
    return std::nullopt;
  } catch (const Unreachable&) {
    return ValueWrite{};  // It would fault, and write nothing.
  } catch (const UnknownImage&) {
    return std::nullopt;
  }
}

PacketEffects::Outcome PacketEffects::apply(const AqlPacket& packet) {
  const KernelMetadata* kernel = metadataOf(packet);
  if (kernel == nullptr || !kernel->name.starts_with(kHipKernelPrefix)) return {};
  const std::string_view name = std::string_view(kernel->name).substr(kHipKernelPrefix.size());
  // These prepare state that only other kernels read.
  if (name == "initHeap" || name == "gwsInit") return {};
  try {
    if (waitsForValue(*kernel)) return awaitStreamValue(Launch(*kernel, packet, reachable_, images_));
    if (const HipKernelVariant* variant = variantOf(*kernel)) {
      variant->run(Launch(*kernel, packet, reachable_, images_));
      return {};
    }
  } catch (const Unreachable& fault) {
    return {Outcome::Fault, fault.address};  // A kernel checks all its ranges before it writes.
  } catch (const UnknownImage&) {            // NOLINT(bugprone-empty-catch): it is reported below.
  }
  if (named_.insert(kernel->name).second)
    fmt::print(stderr,
               "hsareplay: the mock runtime does not understand HIP's kernel {}, so it has no effect\n",
               printable(kernel->name));
  return {};
}

}  // namespace hsareplay::mock
