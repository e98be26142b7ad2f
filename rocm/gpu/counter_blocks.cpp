#include "rocm/gpu/counter_blocks.h"

#include <algorithm>

namespace hsareplay::inline rocm {
namespace {

enum BlockFamily : std::uint8_t {
  kOfGcn = 1 << 0,
  kOfCdna = 1 << 1,
  kOfGfx10 = 1 << 2,
  kOfGfx11 = 1 << 3,
  kOfGfx12 = 1 << 4,
  kUpToGfx9 = kOfGcn | kOfCdna,
  kOfGfx10And11 = kOfGfx10 | kOfGfx11,
  kUpToGfx11 = kUpToGfx9 | kOfGfx10And11,
  kOfAll = kUpToGfx11 | kOfGfx12,
};

struct BlockRow {
  CounterBlock block;
  unsigned families;
  bool needsWideL2 = false;
};

#define HSAREPLAY_BLOCK(name, capacity, instances, innermost) \
  {#name, HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_##name, capacity, instances, SampleDimension::innermost}

// Of the rows with one name, a processor takes the first that fits it.
// clang-format off
constexpr BlockRow kBlockRows[] = {
  {HSAREPLAY_BLOCK(GRBM, 2,  1,  Instance), kOfAll},
  {HSAREPLAY_BLOCK(CPC,  2,  1,  Instance), kOfAll},
  {HSAREPLAY_BLOCK(CPF,  2,  1,  Instance), kOfAll},
  {HSAREPLAY_BLOCK(GDS,  4,  1,  Instance), kUpToGfx11},
  {HSAREPLAY_BLOCK(SPI,  6,  1,  Engine),   kOfAll},
  {HSAREPLAY_BLOCK(SQ,   16, 1,  Wgp),      kOfGfx12},
  {HSAREPLAY_BLOCK(SQ,   8,  1,  Wgp),      kOfGfx11},
  {HSAREPLAY_BLOCK(SQ,   8,  1,  Engine),   kOfAll},
  {HSAREPLAY_BLOCK(SX,   4,  1,  Engine),   kUpToGfx11},
  {HSAREPLAY_BLOCK(TA,   2,  2,  Wgp),      kOfGfx12},
  {HSAREPLAY_BLOCK(TA,   2,  16, Engine),   kOfAll},
  {HSAREPLAY_BLOCK(TD,   2,  2,  Wgp),      kOfGfx12},
  {HSAREPLAY_BLOCK(TD,   2,  16, Engine),   kUpToGfx9},
  {HSAREPLAY_BLOCK(TCP,  4,  2,  Wgp),      kOfGfx12},
  {HSAREPLAY_BLOCK(TCP,  4,  16, Array),    kOfGfx11},
  {HSAREPLAY_BLOCK(TCP,  4,  16, Engine),   kUpToGfx9},
  {HSAREPLAY_BLOCK(TCA,  4,  32, Instance), kOfCdna},
  {HSAREPLAY_BLOCK(TCA,  4,  2,  Instance), kOfGcn},
  {HSAREPLAY_BLOCK(TCC,  4,  32, Instance), kUpToGfx9, true},
  {HSAREPLAY_BLOCK(TCC,  4,  16, Instance), kUpToGfx9},
  {HSAREPLAY_BLOCK(GL1A, 4,  8,  Array),    kOfGfx10},
  {HSAREPLAY_BLOCK(GL1A, 4,  4,  Array),    kOfGfx11},
  {HSAREPLAY_BLOCK(GL1A, 4,  1,  Array),    kOfGfx12},
  {HSAREPLAY_BLOCK(GL1C, 4,  8,  Array),    kOfGfx10},
  {HSAREPLAY_BLOCK(GL1C, 4,  4,  Array),    kOfGfx11 | kOfGfx12},
  {HSAREPLAY_BLOCK(GL2A, 4,  32, Instance), kOfGfx10And11},
  {HSAREPLAY_BLOCK(GL2A, 4,  4,  Instance), kOfGfx12},
  {HSAREPLAY_BLOCK(GL2C, 4,  32, Instance), kOfGfx10And11},
  {HSAREPLAY_BLOCK(GL2C, 4,  32, Instance), kOfGfx12, true},
  {HSAREPLAY_BLOCK(GL2C, 4,  16, Instance), kOfGfx12},
  {HSAREPLAY_BLOCK(GCEA, 2,  32, Instance), kOfCdna},
  {HSAREPLAY_BLOCK(GCEA, 2,  16, Instance), kUpToGfx11},
};
// clang-format on
#undef HSAREPLAY_BLOCK

unsigned blockFamilyOf(const Processor& processor) {
  if (processor.counters >= CounterSet::kGfx908 && processor.counters <= CounterSet::kGfx950) return kOfCdna;
  switch (processor.major) {
    case 8:
    case 9: return kOfGcn;
    case 10: return kOfGfx10;
    case 11: return kOfGfx11;
    case 12: return processor.counters == CounterSet::kGfx12 ? kOfGfx12 : 0;
    default: return 0;
  }
}

}  // namespace

std::vector<const CounterBlock*> counterBlocksOf(const Processor& processor) {
  std::vector<const CounterBlock*> blocks;
  const unsigned family = blockFamilyOf(processor);
  for (const BlockRow& row : kBlockRows) {
    if ((row.families & family) != 0 && (!row.needsWideL2 || processor.has(Processor::kWideL2)) &&
        (blocks.empty() || blocks.back()->id != row.block.id))
      blocks.push_back(&row.block);
  }
  return blocks;
}

const CounterBlock* findCounterBlock(const Processor& processor, std::string_view name) {
  for (const CounterBlock* block : counterBlocksOf(processor)) {
    if (block->name == name) return block;
  }
  return nullptr;
}

std::uint32_t GpuShape::computeUnitsPerArray() const {
  const std::uint32_t arrays = std::max(shaderEngines * arraysPerEngine, 1U);
  return std::max((computeUnits + arrays - 1) / arrays, 1U);
}

SampleLayout SampleLayout::of(const CounterBlock& block, const GpuShape& gpu) {
  const std::uint32_t xccs = std::max(gpu.xccs, 1U);
  SampleLayout layout{{xccs, block.instances, std::max(gpu.shaderEngines / xccs, 1U),
                       std::max(gpu.arraysPerEngine, 1U), (gpu.computeUnitsPerArray() + 1) / 2}};
  std::fill(layout.extents.begin() + static_cast<int>(block.innermost) + 1, layout.extents.end(), 1);
  return layout;
}

SamplePlace SampleLayout::placeOf(std::uint64_t number) const {
  SamplePlace place{};
  for (std::size_t i = place.size(); i-- > 0; number /= extents.at(i))
    place.at(i) = static_cast<std::uint32_t>(number % extents.at(i));
  return place;
}

}  // namespace hsareplay::inline rocm
