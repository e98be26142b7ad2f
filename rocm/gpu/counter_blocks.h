// The hardware's counter blocks, and the samples that reading one gives. The figures are those of aqlprofile.
#pragma once

#include <hsa/hsa_ven_amd_aqlprofile.h>

#include <array>
#include <vector>

#include "rocm/gpu/processor.h"

namespace hsareplay::inline rocm {

// What tells the samples of an event apart, the outermost first.
enum class SampleDimension : std::uint8_t { Xcc, Instance, Engine, Array, Wgp };
inline constexpr std::size_t kSampleDimensions = 5;
using SamplePlace = std::array<std::uint32_t, kSampleDimensions>;

struct CounterBlock {
  const char* name;
  hsa_ven_amd_aqlprofile_block_name_t id;
  unsigned capacity;   // Events at a time.
  unsigned instances;  // In one XCC. Each is selected by itself.
  // An instance has a sample for each of these. For `Instance` it has only one in each XCC.
  SampleDimension innermost;
};

// Empty for a processor whose blocks are not known.
std::vector<const CounterBlock*> counterBlocksOf(const Processor& processor);
// Null if no such block is known.
const CounterBlock* findCounterBlock(const Processor& processor, std::string_view name);

struct GpuShape {
  Processor processor;
  std::uint32_t xccs = 1;
  std::uint32_t shaderEngines = 1;  // Of all XCCs together.
  std::uint32_t arraysPerEngine = 1;
  std::uint32_t computeUnits = 1;

  // Rounded up, and at least 1.
  std::uint32_t computeUnitsPerArray() const;
};

// The samples of all the instances of a block, which are numbered with the innermost dimension changing
// fastest.
struct SampleLayout {
  SamplePlace extents;

  static SampleLayout of(const CounterBlock& block, const GpuShape& gpu);

  std::uint32_t extent(SampleDimension dimension) const {
    return extents.at(static_cast<std::size_t>(dimension));
  }
  // Of one instance in one XCC.
  std::uint32_t samplesPerInstance() const { return extents[2] * extents[3] * extents[4]; }
  std::uint64_t numberOf(std::uint32_t xcc, std::uint32_t instance, std::uint32_t sample) const {
    return (std::uint64_t{xcc} * extent(SampleDimension::Instance) + instance) * samplesPerInstance() +
           sample;
  }
  std::uint64_t size() const { return numberOf(extent(SampleDimension::Xcc), 0, 0); }
  SamplePlace placeOf(std::uint64_t number) const;
};

}  // namespace hsareplay::inline rocm
