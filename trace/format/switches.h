// The variables of the environment that a trace's header keeps.
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "trace/format/trace_generated.h"

namespace hsareplay::trace {

// Switches and device lists only: nothing that could hold a path or a secret.
inline constexpr const char* kRecordedVariables[] = {"AMD_DIRECT_DISPATCH",
                                                     "AMD_SERIALIZE_COPY",
                                                     "AMD_SERIALIZE_KERNEL",
                                                     "CUDA_VISIBLE_DEVICES",
                                                     "DEBUG_CLR_AQL_DEV_QUEUE",
                                                     "DEBUG_CLR_DIRECT_DOORBELL",
                                                     "GPU_MAX_HW_QUEUES",
                                                     "GPU_STREAMOPS_CP_WAIT",
                                                     "HIP_FORCE_DEV_KERNARG",
                                                     "HIP_LAUNCH_BLOCKING",
                                                     "HIP_VISIBLE_DEVICES",
                                                     "HSA_ALLOCATE_QUEUE_DEV_MEM",
                                                     "HSA_CU_MASK",
                                                     "HSA_ENABLE_INTERRUPT",
                                                     "HSA_ENABLE_QUEUE_FAULT_MESSAGE",
                                                     "HSA_ENABLE_SDMA",
                                                     "HSA_FORCE_FINE_GRAIN_PCIE",
                                                     "HSA_OVERRIDE_GFX_VERSION",
                                                     "HSA_XNACK",
                                                     "ROCR_VISIBLE_DEVICES",
                                                     "ROC_ENABLE_LARGE_BAR"};

// Unless it is 0, HIP makes small copies by plain loads and stores, which pass through no HSA call.
inline constexpr const char* kLargeBarVariable = "ROC_ENABLE_LARGE_BAR";

// What a live program needs to behave as the recorded one did. A trace may come from anybody, so it can set
// no variable beyond the list. The recorded machine already lacks the GPUs that ROCR_VISIBLE_DEVICES hid, and
// a library that applied that list a second time would find none.
inline std::map<std::string, std::string> switchesOf(const fb::HeaderT& header) {
  std::map<std::string, std::string> switches;
  for (const auto& variable : header.environment) {
    if (std::ranges::count(kRecordedVariables, variable->name) > 0 &&
        variable->name != "ROCR_VISIBLE_DEVICES")
      switches[variable->name] = variable->value;
  }
  return switches;
}

}  // namespace hsareplay::trace
