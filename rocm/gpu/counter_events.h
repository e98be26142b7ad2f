// hsareplay's own set of hardware counters: which block counts each, and by which number aqlprofile selects
// it. The numbers are those of AMD's rocprofiler 6.3 and rocprofiler-sdk 1.0. A GPU has many more, which
// rocm/counters/definitions.h reads.
#pragma once

#include <vector>

#include "rocm/gpu/counter_blocks.h"

namespace hsareplay::inline rocm {

struct CounterEvent {
  std::string_view name;
  const CounterBlock* block;
  unsigned select;
  std::string_view meaning;
  // `hsareplay counters --json` lists the basic ones apart, and that list stays the same from release to
  // release.
  bool isBasic = false;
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
