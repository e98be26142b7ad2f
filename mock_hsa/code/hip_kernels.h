// The kernels that HIP compiles for itself, to fill, copy, write a value and wait for one.
//
// Their parameters changed between ROCm versions while their names did not, and the compiler drops the
// parameters' names. So a variant is known by its name together with the kinds and sizes of its arguments.
#pragma once

#include "mock_hsa/code/reachable_memory.h"
#include "rocm/aql.h"
#include "rocm/code/kernel_name.h"

namespace hsareplay::mock {

struct HipKernelResult {
  bool understood = true;
  std::optional<Word> waitsOn{};  // An address whose value does not yet let the kernel end.
};

// For a kernel whose name has the prefix. Throws Unreachable before it has written anything.
HipKernelResult runHipKernel(const KernelMetadata& kernel, const AqlPacket& packet, ReachableMemory& memory);

}  // namespace hsareplay::mock
