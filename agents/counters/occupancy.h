// How many of a kernel's waves a SIMD can hold at once. The rules are LLVM 19's, which unlike RCP's cover
// CDNA and RDNA. It is a compiler's estimate: hardware also rounds LDS up to a granule.
#pragma once

#include <algorithm>
#include <string_view>

#include "rocm/code/kernel_resources.h"

namespace hsareplay::agents {

struct Occupancy {
  // Waves a SIMD: the hardware's most, and what each resource alone would allow of that.
  Word most = 0;
  Word byVgprs = 0;
  Word bySgprs = 0;
  Word byLds = 0;
  Word byGroups = 0;

  Word wavesPerGroup = 0;
  Word mostGroupsPerCu = 0;
  Word addressableVgprs = 0;
  Word addressableSgprs = 0;

  // `lds` is a group's, static and dynamic.
  static Occupancy of(Processor processor, const KernelResources& kernel, Word itemsInGroup, Word lds);

  Word waves() const { return std::min({byVgprs, bySgprs, byLds, byGroups}); }
  double percent() const { return 100.0 * static_cast<double>(waves()) / static_cast<double>(most); }
  // "VGPR", "SGPR", "LDS", "work-group" or "none". In a tie, the first.
  std::string_view limiter() const;
};

}  // namespace hsareplay::agents
