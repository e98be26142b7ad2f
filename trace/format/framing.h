// The layout of a trace file:
//
//   Preamble | FramePrefix, zstd frame (Header) | FramePrefix, zstd frame (Events) ... | ... (Ending)
//
// The preamble and the prefixes are zstd's skippable frames, so `zstd -d` reads a trace too.
#pragma once

#include <xxhash.h>

#include <array>
#include <cstdint>

namespace hsareplay::trace {

inline constexpr std::uint32_t kFormatVersion = 2;

// Of one frame, compressed or not. A batch is closed at a sixteenth of this.
inline constexpr std::size_t kMaxFrameBytes = std::size_t{64} << 20;

struct Preamble {
  std::uint32_t magic = 0x184d2a5b;
  std::uint32_t length = 12;
  std::array<char, 8> name{'h', 's', 'a', 't', 'r', 'a', 'c', 'e'};
  std::uint32_t version = kFormatVersion;
};

// zstd's checksum covers a frame's contents. This covers its length and its place, without which a
// damaged length would look like a cut tail and a missing frame like nothing at all.
struct FramePrefix {
  std::uint32_t magic = 0x184d2a5c;
  std::uint32_t length = 8;
  std::uint32_t frameBytes = 0;
  std::uint32_t check = 0;

  static FramePrefix of(std::uint32_t frameBytes, std::uint64_t frameNumber) {
    const XXH64_hash_t hash = XXH64(&frameBytes, sizeof frameBytes, frameNumber);
    return {.frameBytes = frameBytes, .check = static_cast<std::uint32_t>(hash)};
  }

  bool operator==(const FramePrefix&) const = default;
};

// A place between two frames.
struct FramePosition {
  std::uint64_t bytes = 0;
  std::uint64_t frames = 0;
};

}  // namespace hsareplay::trace
