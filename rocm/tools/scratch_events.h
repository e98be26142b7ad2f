// The events about a queue's scratch memory that ROCr raises through its tools table (hsa_amd_tool.h, which
// the headers of ROCr 5.2 lack).
#pragma once

#include "os/types.h"

namespace hsareplay::inline rocm {

// A slot of the tools table takes a pointer to this. The end of an allocation has every field, its start has
// no size and no slots, and the other events end with the flags.
struct ScratchEvent {
  // An event's slot in the table is its kind minus 1.
  enum class Kind : std::uint32_t { AllocStart = 1, AllocEnd, FreeStart, FreeEnd, ReclaimStart, ReclaimEnd };
  static constexpr std::size_t kKinds = 6;
  static constexpr std::uint32_t kUseOnce = 1;

  Kind kind = Kind::AllocStart;
  Word queue = 0;
  std::uint32_t flags = 0;
  Word dispatchId = 0;  // The packet's index in the hardware's ring.
  Word bytes = 0;
  Word slots = 0;  // The waves of the dispatch that can run at once.
};

}  // namespace hsareplay::inline rocm
