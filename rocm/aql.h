// An AQL packet as eight words, and the places in it that hold handles and addresses.
#pragma once

#include <algorithm>

#include "rocm/api/vocabulary.h"

namespace hsareplay::inline rocm {

enum class Condition : std::uint32_t { Equal, NotEqual, Less, GreaterOrEqual };

// A program can pass any number as a condition.
constexpr bool isValidCondition(Condition condition) {
  using enum Condition;
  return isOneOf<Equal, NotEqual, Less, GreaterOrEqual>(condition);
}

constexpr bool holds(Condition condition, std::int64_t value, std::int64_t operand) {
  switch (condition) {
    case Condition::Equal: return value == operand;
    case Condition::NotEqual: return value != operand;
    case Condition::Less: return value < operand;
    case Condition::GreaterOrEqual: return value >= operand;
  }
  return false;
}

constexpr std::int64_t asSigned(Word word) { return static_cast<std::int64_t>(word); }
constexpr Word asWord(std::int64_t value) { return static_cast<Word>(value); }
constexpr Condition asCondition(Word word) {
  return static_cast<Condition>(static_cast<std::uint32_t>(word));
}

inline constexpr std::size_t kPacketWords = 8;

enum class PacketType : std::uint8_t { Vendor, Invalid, Dispatch, BarrierAnd, AgentDispatch, BarrierOr };

// A dispatch's kernel object points to a kernel descriptor. In code object version 2 the descriptor was
// longer, and its symbol had a type of its own.
inline constexpr Word kDescriptorBytes = 64;
inline constexpr Word kLegacyDescriptorBytes = 256;
inline constexpr unsigned kLegacyKernelType = 10;
inline constexpr unsigned char kAmdHsaOsAbi = 64;

struct AqlPacket {
  static constexpr std::size_t kKernelObject = 4;
  static constexpr std::size_t kKernarg = 5;
  static constexpr std::size_t kFirstDependency = 1;  // Of a barrier.
  static constexpr std::size_t kDispatchDependency = 6;
  static constexpr std::size_t kCompletion = 7;
  static constexpr Word kBarrierBit = 1 << 8;
  static constexpr std::uint8_t kBarrierValueFormat = 2;
  static constexpr std::uint8_t kExtendedDispatchFormat = 3;

  std::array<Word, kPacketWords> words{};

  // The packet in a ring's slot, if its header is valid. The header is read first, as a device would.
  bool loadFrom(const Word* slot) {
    const auto header = __atomic_load_n(reinterpret_cast<const std::uint16_t*>(slot), __ATOMIC_ACQUIRE);
    if (static_cast<PacketType>(header & 0xff) == PacketType::Invalid) return false;
    std::memcpy(words.data(), slot, sizeof words);
    words[0] = (words[0] & ~Word{0xffff}) | header;
    return true;
  }

  // Writes the header last, which hands the slot to the device.
  void publishTo(Word* slot) const {
    std::copy(words.begin() + 1, words.end(), slot + 1);
    __atomic_store_n(slot, words[0], __ATOMIC_RELEASE);
  }

  std::uint16_t header() const { return static_cast<std::uint16_t>(words[0]); }
  PacketType type() const { return static_cast<PacketType>(words[0] & 0xff); }
  bool hasBarrierBit() const { return (words[0] & kBarrierBit) != 0; }
  std::uint8_t vendorFormat() const { return static_cast<std::uint8_t>(words[0] >> 16); }
  // AMD's dispatch, which counts its grid in clusters of work-groups and can wait for one signal. ROCr 7 used
  // the same format for an NPU's commands, which have no dimensions.
  bool isExtendedDispatch() const {
    return type() == PacketType::Vendor && vendorFormat() == kExtendedDispatchFormat && dimensions() != 0;
  }
  bool isDispatch() const { return type() == PacketType::Dispatch || isExtendedDispatch(); }
  Word dimensions() const { return words[0] >> (type() == PacketType::Vendor ? 24 : 16) & 3; }
  bool isBarrierValue() const {
    return type() == PacketType::Vendor && vendorFormat() == kBarrierValueFormat;
  }
  bool isBarrier() const {
    return isOneOf<PacketType::BarrierAnd, PacketType::BarrierOr>(type()) || isBarrierValue();
  }
  Word completion() const { return words[kCompletion]; }

  // Whether this packet is `original`, apart from what tools change: the header's bits and the completion.
  bool isRewriteOf(const AqlPacket& original) const {
    const auto body = [](const AqlPacket& packet) {
      return std::span(packet.words).subspan(1, kCompletion - 2);
    };
    return type() == original.type() && std::ranges::equal(body(*this), body(original)) &&
           (isDispatch() || completion() == original.completion() ||
            std::ranges::any_of(dependencies(), [](Word signal) { return signal != 0; }));
  }

  // The same kernel and grid in an ordinary dispatch, which has no dependency.
  AqlPacket asOrdinaryDispatch() const;
  // A barrier-AND that waits for what a dispatch waits for, and completes its signal.
  AqlPacket asBarrier() const {
    return {{(header() & ~Word{0xff}) | static_cast<Word>(PacketType::BarrierAnd),
             isExtendedDispatch() ? words[kDispatchDependency] : 0, 0, 0, 0, 0, 0, completion()}};
  }

  // The word at which dependencies() begin.
  std::size_t firstDependency() const {
    return isExtendedDispatch() ? kDispatchDependency : kFirstDependency;
  }

  // The signals that the packet waits for; unused places are 0.
  std::span<const Word> dependencies() const {
    const bool barrier = type() == PacketType::BarrierAnd || type() == PacketType::BarrierOr;
    const std::size_t count =
        barrier ? 5 : static_cast<std::size_t>(isBarrierValue() || isExtendedDispatch());
    return std::span(words).subspan(firstDependency(), count);
  }

  // What a barrier asks of each dependency: (value & mask) condition operand.
  std::int64_t operand() const { return isBarrierValue() ? asSigned(words[2]) : 0; }
  std::int64_t mask() const { return isBarrierValue() ? asSigned(words[3]) : -1; }
  Condition condition() const { return isBarrierValue() ? asCondition(words[4]) : Condition::Equal; }
  bool accepts(std::int64_t value) const { return holds(condition(), value & mask(), operand()); }

  // Whether the packet may run, given a way to read a signal.
  template <class ValueOf>
  bool isReleased(ValueOf valueOf) const {
    const auto met = [&](Word signal) { return signal != 0 && accepts(valueOf(signal)); };
    if (type() == PacketType::BarrierOr) return std::ranges::any_of(dependencies(), met);
    return std::ranges::all_of(dependencies(), [&](Word signal) { return signal == 0 || met(signal); });
  }

  std::string_view typeName() const {
    switch (type()) {
      case PacketType::Vendor:
        return isBarrierValue() ? "barrier_value" : isDispatch() ? "extended_dispatch" : "vendor";
      case PacketType::Dispatch: return "dispatch";
      case PacketType::BarrierAnd: return "barrier_and";
      case PacketType::AgentDispatch: return "agent_dispatch";
      case PacketType::BarrierOr: return "barrier_or";
      default: return "invalid";
    }
  }
};

// A dispatch's extents. Dimensions that it does not use are 1.
struct DispatchSizes {
  std::array<Word, 3> grid{1, 1, 1};
  std::array<Word, 3> group{1, 1, 1};
  Word privateBytes = 0;
  Word groupBytes = 0;  // Static and dynamic LDS.

  static DispatchSizes of(const AqlPacket& dispatch) {
    const Bytes bytes = bytesOf(std::span<const Word>(dispatch.words));
    DispatchSizes sizes{.privateBytes = elementOf(bytes, Type::U32, 6),
                        .groupBytes = elementOf(bytes, Type::U32, 7)};
    for (std::size_t axis = 0; axis < dispatch.dimensions(); ++axis) {
      sizes.group.at(axis) = elementOf(bytes, Type::U16, 2 + axis);
      sizes.grid.at(axis) = elementOf(bytes, Type::U32, 3 + axis);
      if (!dispatch.isExtendedDispatch()) continue;
      const Word clusters = axis == 0 ? sizes.grid[0] : elementOf(bytes, Type::U16, 7 + axis);
      sizes.grid.at(axis) = clusters * elementOf(bytes, Type::U8, 20 + axis) * sizes.group.at(axis);
    }
    return sizes;
  }

  Word items() const { return grid[0] * grid[1] * grid[2]; }
  Word itemsInGroup() const { return group[0] * group[1] * group[2]; }
};

inline AqlPacket AqlPacket::asOrdinaryDispatch() const {
  if (!isExtendedDispatch()) return *this;
  const DispatchSizes sizes = DispatchSizes::of(*this);
  const auto grid = [&](std::size_t axis) { return std::min<Word>(sizes.grid.at(axis), UINT32_MAX); };
  return {{(header() & ~Word{0xff}) | static_cast<Word>(PacketType::Dispatch) | dimensions() << 16 |
               sizes.group[0] << 32 | sizes.group[1] << 48,
           sizes.group[2] | grid(0) << 32, grid(1) | grid(2) << 32, words[3], words[kKernelObject],
           words[kKernarg], 0, completion()}};
}

}  // namespace hsareplay::inline rocm
