// HIP's waits for a value in memory, and the writes that can end them.
//
// hipStreamWaitValue is a kernel that polls or, with GPU_STREAMOPS_CP_WAIT=1, a barrier-value packet on the
// signal whose value is that memory. hipStreamWriteValue is always a kernel.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace hsareplay::inline rocm {

inline constexpr std::string_view kStreamWaitKernel = "__amd_rocclr_streamOpsWait";
inline constexpr std::string_view kStreamWriteKernel = "__amd_rocclr_streamOpsWrite";

// A signal's handle is the address of its amd_signal_t.
constexpr std::uint64_t valueAddressOf(std::uint64_t signal) { return signal + 8; }

// Both kernels take a pointer to 32 bits and one to 64, of which they use the first that is not null, and
// then the value. A wait goes on with its comparison and its mask.
using StreamArguments = std::array<std::uint64_t, 5>;

struct ValueWrite {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::optional<std::uint64_t> value{};  // Not known of a fill, a copy or the program's own kernel.

  static ValueWrite of(const StreamArguments& arguments) {
    if (arguments[0] == 0) return {arguments[1], sizeof(std::uint64_t), arguments[2]};
    return {arguments[0], sizeof(std::uint32_t), static_cast<std::uint32_t>(arguments[2])};
  }

  bool touches(std::uint64_t start, std::uint64_t size) const {
    return start >= address ? start - address < bytes : address - start < size;
  }
};

struct ValueWait {
  enum Comparison : std::uint8_t { kAtLeast, kEqual, kAnd, kNor };

  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint64_t value = 0;
  std::uint64_t comparison = kAtLeast;
  std::uint64_t mask = 0;

  static ValueWait of(const StreamArguments& arguments) {
    const ValueWrite place = ValueWrite::of(arguments);
    return {place.address, place.bytes, place.value.value_or(0), arguments[3],
            place.bytes == sizeof(std::uint32_t) ? static_cast<std::uint32_t>(arguments[4]) : arguments[4]};
  }

  bool accepts(std::uint64_t found) const {
    switch (comparison) {
      case kAtLeast: return (found & mask) >= value;
      case kEqual: return (found & mask) == value;
      case kAnd: return (found & mask & value) != 0;
      case kNor: return (~(found | value) & mask) != 0;
      default: return true;
    }
  }
};

}  // namespace hsareplay::inline rocm
