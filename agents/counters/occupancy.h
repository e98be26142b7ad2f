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
  static Occupancy of(Processor processor, const KernelResources& kernel, Word itemsInGroup, Word lds) {
    const auto dividedUp = [](Word value, Word divisor) { return (value + divisor - 1) / divisor; };
    Occupancy result;
    const Word most = result.most = processor.wavesPerSimd;
    const Word widening = kernel.waveSize > processor.narrowestWave() ? 2 : 1;
    const Word registers = processor.vgprsPerSimd / widening;
    const Word granule = processor.vgprGranule / widening;
    result.byVgprs =
        std::clamp<Word>(registers / granule / dividedUp(std::max(kernel.vgprs, 1U), granule), 1, most);
    const Word bySgprs = kernel.sgprs <= 80 ? 10 : kernel.sgprs <= 88 ? 9 : kernel.sgprs <= 100 ? 8 : 7;
    result.bySgprs = processor.isRdna() ? most : std::min(bySgprs, most);

    // A group's waves share one unit's LDS and barriers. On RDNA that is a CU of two SIMDs, or a pair of CUs.
    const Word cus = kernel.spansTwoCus ? 2 : 1;
    const Word simds = processor.simdsPerCu() * cus;
    const Word waves = result.wavesPerGroup = dividedUp(std::max<Word>(itemsInGroup, 1), kernel.waveSize);
    // A group of one wave needs no barrier.
    const Word groups = waves == 1 ? simds * most : std::min(simds * most / waves, 16 * cus);
    const auto wavesOf = [&](Word groupCount) {
      return std::clamp<Word>(dividedUp(groupCount * waves, simds), 1, most);
    };
    result.byGroups = wavesOf(groups);
    result.byLds = wavesOf(processor.ldsBytes() * cus / std::max<Word>(lds, 1));
    result.mostGroupsPerCu = groups / cus;
    result.addressableVgprs = processor.has(Processor::kUnifiedVgprs) ? 512 : 256;
    result.addressableSgprs = processor.isRdna() ? 106 : 104;
    return result;
  }

  Word waves() const { return std::min({byVgprs, bySgprs, byLds, byGroups}); }
  double percent() const { return 100.0 * static_cast<double>(waves()) / static_cast<double>(most); }
  // "VGPR", "SGPR", "LDS", "work-group" or "none". In a tie, the first.
  std::string_view limiter() const {
    const Word least = waves();
    if (least == most) return "none";
    return least == byVgprs ? "VGPR" : least == bySgprs ? "SGPR" : least == byLds ? "LDS" : "work-group";
  }
};

}  // namespace hsareplay::agents
