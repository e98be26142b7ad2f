#include "mock_hsa/device/packet_effects.h"

#include <fmt/core.h>

#include "mock_hsa/checks/missing_results.h"
#include "os/text/printable.h"
#include "rocm/code/kernel_name.h"

namespace hsareplay::mock {
namespace {

using Use = ReachableMemory::Use;

// Thrown for an argument that names no image of the mock's, as when replay could not translate it.
struct UnknownImage {};

template <class Number>
void writeStreamValue(Word address, const Blit& blit) {
  if (blit.addsValue) {
    __atomic_fetch_add(toPointer<Number>(address), static_cast<Number>(blit.value), __ATOMIC_RELEASE);
  } else {
    __atomic_store_n(toPointer<Number>(address), static_cast<Number>(blit.value), __ATOMIC_RELEASE);
  }
}

Word readStreamValue(const ValueWait& wait) {
  return wait.bytes == sizeof(Word)
             ? __atomic_load_n(toPointer<Word>(wait.address), __ATOMIC_ACQUIRE)
             : __atomic_load_n(toPointer<std::uint32_t>(wait.address), __ATOMIC_ACQUIRE);
}

}  // namespace

const KernelMetadata* PacketEffects::metadataOf(const AqlPacket& packet) const {
  const Symbol* symbol = loader_.kernelOf(packet);
  return symbol != nullptr ? symbol->code.metadata.get() : nullptr;
}

Bytes PacketEffects::argumentsOf(const KernelMetadata& kernel, const AqlPacket& packet) const {
  const Word start = reachable_.toHost(packet.words[AqlPacket::kKernarg], kernel.kernargSize, Use::Read);
  return {toPointer<const std::uint8_t>(start), kernel.kernargSize};
}

std::optional<Blit> PacketEffects::decode(const KernelMetadata& kernel, const AqlPacket& packet) const {
  return isKnownBlit(kernel) ? blitOf(kernel, packet, argumentsOf(kernel, packet)) : std::nullopt;
}

const Image& PacketEffects::imageAt(const Blit::ImageCorner& corner) const {
  const Image* image = images_ != nullptr ? images_->find(corner.image) : nullptr;
  if (image == nullptr) throw UnknownImage{};
  return *image;
}

Blit PacketEffects::withImagesAsRows(Blit blit) const {
  using enum Blit::Kind;
  const bool readsImage = blit.kind == FromImage || (blit.kind == WithinImages && !blit.colour);
  const Image* source = readsImage ? &imageAt(blit.fromImage) : nullptr;
  if (source != nullptr) {
    blit.box = source->clip(blit.fromImage.origin, blit.box);
    blit.from = source->at(blit.fromImage.origin);
    blit.extent = source->extentOf(blit.box);
  }
  if (blit.kind == ToImage || blit.kind == WithinImages) {
    const Image& destination = imageAt(blit.toImage);
    // HIP gives the two images of a copy one format.
    if (source != nullptr && source->layout.elementBytes != destination.layout.elementBytes)
      throw UnknownImage{};
    blit.to = destination.at(blit.toImage.origin);
    blit.extent = destination.extentOf(destination.clip(blit.toImage.origin, blit.box));
  }
  return blit;
}

Blit PacketEffects::onHost(const Blit& given) const {
  using enum Blit::Kind;
  Blit blit = withImagesAsRows(given);
  if (blit.extent.empty()) return blit;
  const auto reach = [&](Rows& side, Use use) {
    if (isOneOf<WriteValue, WaitForValue>(blit.kind) && side.address % blit.extent.rowBytes != 0)
      throw Unreachable{side.address};
    side.address = reachable_.toHost(side.address, blit.extent.spanIn(side), use);
  };
  if (blit.kind == Fill) blit.pattern = reachable_.toHost(blit.pattern, blit.patternBytes, Use::Read);
  if (blit.reads()) reach(blit.from, Use::Read);
  if (blit.writes()) reach(blit.to, Use::Write);
  blit.wait.address = blit.from.address;
  return blit;
}

PacketEffects::Outcome PacketEffects::carryOut(const Blit& blit) const {
  if (blit.extent.empty()) return {};
  if (missingResults != nullptr && blit.writes())
    blit.reads() ? missingResults->copy(blit.to, blit.from, blit.extent)
                 : missingResults->fill(blit.to, blit.extent);
  if (blit.kind == Blit::Kind::WaitForValue) {
    if (!blit.wait.accepts(readStreamValue(blit.wait))) return {Outcome::Waiting, blit.wait.address};
  } else if (blit.kind == Blit::Kind::WriteValue) {
    (blit.extent.rowBytes == sizeof(Word) ? writeStreamValue<Word>
                                          : writeStreamValue<std::uint32_t>)(blit.to.address, blit);
  } else if (blit.kind == Blit::Kind::Fill) {
    fillRows(blit.to, blit.extent, {toPointer<const std::uint8_t>(blit.pattern), blit.patternBytes});
  } else if (blit.colour) {
    fillRows(blit.to, blit.extent, encodePixel(imageAt(blit.toImage).descriptor.format, *blit.colour));
  } else {
    Transfer{{blit.to}, {blit.from}, blit.extent}.run();
  }
  return {};
}

std::optional<Blit> PacketEffects::planOf(const AqlPacket& packet) const {
  const KernelMetadata* kernel = metadataOf(packet);
  try {
    const std::optional<Blit> blit = kernel != nullptr ? decode(*kernel, packet) : std::nullopt;
    return blit ? std::optional(onHost(*blit)) : std::nullopt;
  } catch (const Unreachable&) {
    return std::nullopt;
  } catch (const UnknownImage&) {
    return std::nullopt;
  }
}

std::optional<ValueWait> PacketEffects::waitOf(const AqlPacket& packet) {
  const std::optional<Blit> blit = planOf(packet);
  return blit && blit->kind == Blit::Kind::WaitForValue ? std::optional(blit->wait) : std::nullopt;
}

std::optional<ValueWrite> PacketEffects::writeOf(const AqlPacket& packet, const std::set<Word>& awaited) {
  const KernelMetadata* kernel = metadataOf(packet);
  if (kernel == nullptr || kernel->name == kStreamWaitKernel) return std::nullopt;
  try {
    const Bytes arguments = argumentsOf(*kernel, packet);
    if (const std::optional<Blit> given = blitOf(*kernel, packet, arguments)) {
      const Blit blit = onHost(*given);
      if (blit.extent.empty()) return std::nullopt;
      const bool isValueKnown = blit.kind == Blit::Kind::WriteValue && !blit.addsValue;
      return ValueWrite{blit.to.address, blit.extent.spanIn(blit.to),
                        isValueKnown ? std::optional(blit.value) : std::nullopt};
    }
    if (kernel->name.starts_with(kHipKernelPrefix)) return std::nullopt;
    for (const KernelArgument& argument : kernel->arguments) {
      if (argument.kind != "global_buffer") continue;
      const Word pointer = elementOf(arguments.subspan(argument.offset, argument.size), Type::U64);
      if (awaited.contains(pointer)) return ValueWrite{pointer, 1};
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
  try {
    if (const std::optional<Blit> blit = decode(*kernel, packet)) return carryOut(onHost(*blit));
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
