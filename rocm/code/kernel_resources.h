// What each wave of a kernel takes of a compute unit.
#pragma once

#include "rocm/code/kernel_metadata.h"
#include "rocm/gpu/processor.h"

namespace hsareplay::inline rocm {

struct KernelResources {
  std::uint32_t vgprs = 0;  // With the accumulation registers, where they share a file.
  std::uint32_t accumulationVgprs = 0;
  std::uint32_t sgprs = 0;  // With the reserved ones. 0 if unknown.
  std::uint32_t staticLds = 0;
  std::uint32_t waveSize = 64;
  bool spansTwoCus = false;  // RDNA's work-group processor mode.

  // A descriptor rounds its counts up, so the metadata's are taken where there are any. Code object version 2
  // is told by its descriptor's length.
  static KernelResources of(Processor processor, Bytes descriptor, const KernelMetadata* metadata);

  // Without the accumulation registers.
  std::uint32_t ordinaryVgprs(const Processor& processor) const {
    return vgprs - (processor.has(Processor::kUnifiedVgprs) ? std::min(accumulationVgprs, vgprs) : 0);
  }
};

}  // namespace hsareplay::inline rocm
