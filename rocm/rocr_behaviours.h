// Behaviours of ROCr that came together with something that a version's row already states.
#pragma once

#include "rocm/api/table.h"
#include "rocm/rocr_versions.h"

namespace hsareplay::inline rocm {

constexpr bool hasAmdFunction(const RocrVersion& rocr, FunctionId function) {
  return describe(function).slot < rocr.amdTable.slots;
}

// In a wait for any of several.
constexpr bool skipsNullSignals(const RocrVersion& rocr) {
  return hasAmdFunction(rocr, FunctionId::hsa_amd_signal_wait_all);
}

// One call of hsa_amd_vmem_unmap may cover adjacent mappings.
constexpr bool unmapsSeveralMappings(const RocrVersion& rocr) {
  return hasAmdFunction(rocr, FunctionId::hsa_amd_signal_wait_all);
}

// It has 16,384 slots. Otherwise it has as few as a queue can.
constexpr bool hasLargeCooperativeQueue(const RocrVersion& rocr) {
  return hasAmdFunction(rocr, FunctionId::hsa_amd_queue_get_info);
}

}  // namespace hsareplay::inline rocm
