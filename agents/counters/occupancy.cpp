#include "agents/counters/occupancy.h"

namespace hsareplay::agents {
namespace {

struct RegisterFile {
  Word registers;
  Word granule;
};

constexpr Word dividedUp(Word value, Word divisor) { return (value + divisor - 1) / divisor; }

Word mostWavesOn(Processor processor) {
  if (processor.hasUnifiedRegisters()) return 8;
  return !processor.isRdna() ? 10 : processor.major == 10 && processor.minor < 3 ? 20 : 16;
}

RegisterFile vgprFileOf(Processor processor, Word waveSize) {
  if (!processor.isRdna())
    return processor.hasUnifiedRegisters() ? RegisterFile{512, 8} : RegisterFile{256, 4};
  constexpr Processor kHalfAsLargeAgain[] = {{11, 0, 0}, {11, 0, 1}, {11, 5, 1}, {12, 0, 0}, {12, 0, 1}};
  const RegisterFile forWave32 = std::ranges::count(kHalfAsLargeAgain, processor) > 0 ? RegisterFile{1536, 24}
                                 : mostWavesOn(processor) == 20                       ? RegisterFile{1024, 8}
                                                                : RegisterFile{1024, 16};
  return waveSize == 32 ? forWave32 : RegisterFile{forWave32.registers / 2, forWave32.granule / 2};
}

}  // namespace

Occupancy Occupancy::of(Processor processor, const KernelResources& kernel, Word itemsInGroup, Word lds) {
  Occupancy result;
  const Word most = result.most = mostWavesOn(processor);
  const auto [registers, granule] = vgprFileOf(processor, kernel.waveSize);
  result.byVgprs =
      std::clamp<Word>(registers / granule / dividedUp(std::max(kernel.vgprs, 1U), granule), 1, most);
  const Word bySgprs = kernel.sgprs <= 80 ? 10 : kernel.sgprs <= 88 ? 9 : kernel.sgprs <= 100 ? 8 : 7;
  result.bySgprs = processor.isRdna() ? most : std::min(bySgprs, most);

  // A group's waves share one unit's LDS and barriers. On RDNA that is a CU of two SIMDs, or a pair of CUs.
  const Word cus = kernel.spansTwoCus ? 2 : 1;
  const Word simds = processor.isRdna() ? 2 * cus : 4;
  const Word waves = result.wavesPerGroup = dividedUp(std::max<Word>(itemsInGroup, 1), kernel.waveSize);
  // A group of one wave needs no barrier.
  const Word groups = waves == 1 ? simds * most : std::min(simds * most / waves, 16 * cus);
  const auto wavesOf = [&](Word groupCount) {
    return std::clamp<Word>(dividedUp(groupCount * waves, simds), 1, most);
  };
  result.byGroups = wavesOf(groups);
  result.byLds = wavesOf(65536 * cus / std::max<Word>(lds, 1));
  result.mostGroupsPerCu = groups / cus;
  result.addressableVgprs = processor.hasUnifiedRegisters() ? 512 : 256;
  result.addressableSgprs = processor.isRdna() ? 106 : 104;
  return result;
}

std::string_view Occupancy::limiter() const {
  const Word least = waves();
  if (least == most) return "none";
  return least == byVgprs ? "VGPR" : least == bySgprs ? "SGPR" : least == byLds ? "LDS" : "work-group";
}

}  // namespace hsareplay::agents
