// The hardware's counters: which block counts each, and by which number the aqlprofile extension selects it.
// The numbers are those of AMD's rocprofiler 6.3, and the blocks' capacities those of aqlprofile.
#pragma once

#include <hsa/hsa_ven_amd_aqlprofile.h>

#include <vector>

#include "rocm/gpu/processor.h"

namespace hsareplay::inline rocm {

struct CounterBlock {
  const char* name;
  hsa_ven_amd_aqlprofile_block_name_t id;
  unsigned capacity;  // Events at a time.
  bool hasInstances;
};

struct CounterEvent {
  std::string_view name;
  const CounterBlock* block;
  unsigned select;
  std::string_view meaning;
};

// Empty for a processor whose counters are not known.
std::vector<CounterEvent> counterEventsOf(Processor processor);

// A question for hsa_ven_amd_aqlprofile_get_info, about a profile that has been read. Only a runtime that
// does not measure its values answers it.
struct CounterSourceQuery {
  static constexpr unsigned kAttribute = 0x48535200;

  const char* counter = nullptr;  // A hardware counter or a derived one.
  const char* source = nullptr;   // "dispatch", "scenario", "file" or "model"
  bool isGiven = false;           // The user gave the value.
  double value = 0;
};

}  // namespace hsareplay::inline rocm
