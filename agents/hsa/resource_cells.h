// What rocprofv3's tables say of a dispatch's resources.
#pragma once

#include <fmt/core.h>

#include "agents/hsa/hsa_agent.h"

namespace hsareplay::agents {

// Only the packet knows of dynamic LDS.
inline Word ldsOf(const Packet& dispatch) {
  return std::max<Word>(DispatchSizes::of(dispatch.aql).groupBytes, dispatch.kernel->resources.staticLds);
}

// LDS_Block_Size, Scratch_Size, VGPR_Count, Accum_VGPR_Count and SGPR_Count.
inline std::string resourceCells(const Packet& dispatch) {
  const KernelResources& used = dispatch.kernel->resources;
  return fmt::format("{},{},{},{},{}", ldsOf(dispatch), DispatchSizes::of(dispatch.aql).privateBytes,
                     used.ordinaryVgprs(dispatch.queue->device.processor), used.accumulationVgprs,
                     used.sgprs);
}

}  // namespace hsareplay::agents
