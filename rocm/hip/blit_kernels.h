// The kernels that HIP compiles for itself, to fill and copy buffers and images, write a value and wait for
// one. This reads what a launch of one does from its arguments.
//
// Their parameters changed between ROCm versions while their names did not, and the compiler drops the
// parameters' names. So a variant is known by its name together with the kinds and sizes of its arguments.
#pragma once

#include <optional>

#include "rocm/aql.h"
#include "rocm/code/kernel_metadata.h"
#include "rocm/images.h"
#include "rocm/rows.h"
#include "rocm/stream_values.h"

namespace hsareplay::inline rocm {

struct Blit {
  enum class Kind : std::uint8_t {
    Copy,
    Fill,
    WriteValue,
    WaitForValue,  // In `from`.
    ToImage,
    FromImage,
    WithinImages,  // A copy between images, or a fill of one.
    Preparation,   // Of state that only other kernels read.
  };

  struct ImageCorner {
    Word image = 0;  // Its handle.
    ImageCoordinates origin{};
  };

  // Whether it has a source, and a destination. Either may be an image.
  bool reads() const { return !isOneOf<Kind::Fill, Kind::WriteValue, Kind::Preparation>(kind) && !colour; }
  bool writes() const { return !isOneOf<Kind::WaitForValue, Kind::Preparation>(kind); }

  Kind kind = Kind::Copy;
  // The addresses are the GPU's. A side that is an image, or that the kernel does not have, is 0.
  Rows to{};
  Rows from{};
  Extent extent{};
  // Of a fill: the address and the size of the bytes that are repeated along each row.
  Word pattern = 0;
  Word patternBytes = 0;
  Word value = 0;          // That is written, in `extent.rowBytes` bytes.
  bool addsValue = false;  // The value is added to what the memory holds.
  ValueWait wait{};

  // The sides that are images, and the box in them. `extent` is that box if the other side is a buffer.
  ImageCorner toImage{};
  ImageCorner fromImage{};
  ImageCoordinates box{};
  std::optional<std::array<std::uint32_t, 4>> colour{};  // Of a fill of an image.
};

// Whether the kernel is one of HIP's own, in a variant that is known.
bool isKnownBlit(const KernelMetadata& kernel);

// Nothing unless isKnownBlit(kernel). `arguments` are all of the dispatch's.
std::optional<Blit> blitOf(const KernelMetadata& kernel, const AqlPacket& dispatch, Bytes arguments);

}  // namespace hsareplay::inline rocm
