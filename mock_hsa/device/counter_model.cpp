#include "mock_hsa/device/counter_model.h"

#include <hsa/hsa.h>

#include <cmath>

namespace hsareplay::mock {
namespace {

enum class Per : std::uint8_t { Wave, WaveWithLds, Item, Cycle };

struct Rate {
  std::string_view counter;
  Per unit;
  double count;
};

// Each item reads eight bytes and writes four, and half of the accesses hit L2.
constexpr Rate kRates[] = {
    {"GRBM_COUNT", Per::Cycle, 1},
    {"GRBM_GUI_ACTIVE", Per::Cycle, 1},
    {"SQ_BUSY_CYCLES", Per::Cycle, 1},
    {"TA_TA_BUSY", Per::Cycle, 0.5},
    {"SQ_WAVES", Per::Wave, 1},
    {"SQ_WAVE_CYCLES", Per::Wave, 128},
    {"SQ_WAIT_ANY", Per::Wave, 32},
    {"SQ_WAIT_INST_ANY", Per::Wave, 8},
    {"SQ_INSTS", Per::Wave, 96},
    {"SQ_INSTS_VALU", Per::Wave, 64},
    {"SQ_ACTIVE_INST_VALU", Per::Wave, 64},
    {"SQ_THREAD_CYCLES_VALU", Per::Item, 64},
    {"SQ_INSTS_SALU", Per::Wave, 16},
    {"SQ_INST_CYCLES_SALU", Per::Wave, 16},
    {"SQ_INSTS_SMEM", Per::Wave, 4},
    {"SQ_INSTS_BRANCH", Per::Wave, 2},
    {"SQ_INSTS_VMEM", Per::Wave, 3},
    {"SQ_INSTS_VMEM_RD", Per::Wave, 2},
    {"SQ_INSTS_TEX_LOAD", Per::Wave, 2},
    {"SQ_INSTS_VMEM_WR", Per::Wave, 1},
    {"SQ_INSTS_TEX_STORE", Per::Wave, 1},
    {"SQ_INSTS_LDS", Per::WaveWithLds, 4},
    {"SQC_LDS_IDX_ACTIVE", Per::WaveWithLds, 8},
    {"TCC_REQ", Per::Item, 24. / 64},
    {"TCC_READ", Per::Item, 16. / 64},
    {"TCC_WRITE", Per::Item, 8. / 64},
    {"TCC_HIT", Per::Item, 12. / 64},
    {"TCC_MISS", Per::Item, 12. / 64},
    {"GL2C_HIT", Per::Item, 12. / 64},
    {"GL2C_MISS", Per::Item, 12. / 64},
    {"TCC_MC_RDREQ", Per::Item, 8. / 32},
    {"TCC_EA_RDREQ", Per::Item, 8. / 64},
    {"TCC_EA0_RDREQ", Per::Item, 8. / 128},
    {"GL2C_MC_RDREQ", Per::Item, 8. / 64},
    {"GL2C_EA_RDREQ_64B", Per::Item, 8. / 64},
    {"TCC_MC_WRREQ", Per::Item, 4. / 32},
    {"TCC_EA_WRREQ", Per::Item, 4. / 64},
    {"TCC_EA_WRREQ_64B", Per::Item, 4. / 64},
    {"TCC_EA0_WRREQ", Per::Item, 4. / 64},
    {"TCC_EA0_WRREQ_64B", Per::Item, 4. / 64},
    {"GL2C_MC_WRREQ", Per::Item, 4. / 64},
    {"GL2C_EA_WRREQ_64B", Per::Item, 4. / 64},
};

constexpr double kCyclesToLaunch = 1000;
constexpr double kCyclesPerRound = 512;

}  // namespace

DispatchShape DispatchShape::of(const AqlPacket& dispatch, Word waveSize) {
  const DispatchSizes sizes = DispatchSizes::of(dispatch);
  DispatchShape shape{.items = sizes.items(), .usesLds = sizes.groupBytes > 0};
  // In each dimension a group is whole, or is the part that is left at the grid's edge.
  for (unsigned atEdge = 0; atEdge < 8; ++atEdge) {
    Word groups = 1;
    Word items = 1;
    for (unsigned axis = 0; axis < 3; ++axis) {
      const Word grid = sizes.grid.at(axis);
      const Word group = std::max<Word>(sizes.group.at(axis), 1);
      const bool isPart = (atEdge >> axis & 1) != 0;
      groups *= isPart ? 1 : grid / group;
      items *= isPart ? grid % group : group;
    }
    shape.waves += groups * ((items + waveSize - 1) / waveSize);
  }
  return shape;
}

double modelledCount(std::string_view counter, const DispatchShape& shape, Word simds, Word instances) {
  const Rate* rate = std::ranges::find(kRates, counter, &Rate::counter);
  if (rate == std::end(kRates)) return 0;
  const auto waves = static_cast<double>(shape.waves);
  switch (rate->unit) {
    case Per::Wave: return rate->count * waves;
    case Per::WaveWithLds: return shape.usesLds ? rate->count * waves : 0;
    case Per::Item: return std::ceil(rate->count * static_cast<double>(shape.items));
    case Per::Cycle: break;
  }
  const double rounds = std::ceil(waves / static_cast<double>(std::max<Word>(simds, 1)));
  return rate->count * (kCyclesToLaunch + kCyclesPerRound * rounds) * static_cast<double>(instances);
}

}  // namespace hsareplay::mock
