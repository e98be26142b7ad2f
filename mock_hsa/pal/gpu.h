// The GPU beneath the mock PAL: its properties, and a record of what it runs while it is traced.
//
// It runs each command buffer at once, on a clock of its own, so a capture's times are the same in every run.
#pragma once

#include <vector>

#include "mock_hsa/pal/pal_faults.h"
#include "rocm/gpu/processor.h"
#include "rocm/rgp/rgp_file.h"

namespace hsareplay::pal {

struct CounterBlock {
  enum Scope : std::uint8_t { One, PerEngine, PerCu, PerChannel };

  std::string_view name;
  std::uint32_t id;
  Scope scope;
};
inline constexpr CounterBlock kCounterBlocks[] = {
    {"SPI", 5, CounterBlock::PerEngine},   {"SQ", 6, CounterBlock::PerEngine},
    {"TA", 8, CounterBlock::PerCu},        {"TD", 9, CounterBlock::PerCu},
    {"TCP", 10, CounterBlock::PerCu},      {"TCC", 11, CounterBlock::PerChannel},
    {"GRBM", 17, CounterBlock::One},       {"CPC", 23, CounterBlock::One},
    {"GL1C", 35, CounterBlock::PerEngine}, {"GL2C", 38, CounterBlock::PerChannel}};

struct GpuProperties {
  std::string name;  // As "gfx90a".
  Word computeUnits = 1;
  Word engines = 1;
  Word simdsPerCu = 4;
};

struct Command {
  enum Kind : std::uint8_t { Marker, Dispatch, Barrier, StartTrace, StopTrace };

  Kind kind;
  std::vector<std::uint32_t> words{};
  Word waves = 0;
  Word start = 0;  // In cycles, once it has run.
  Word end = 0;
};

class Gpu {
 public:
  static constexpr Word kCyclesPerTick = 10;

  explicit Gpu(GpuProperties properties);

  void run(std::vector<Command> commands);
  Word cycle() const { return cycle_; }
  bool isTracing() const { return isTracing_; }
  void reset();

  // 0 for a block that it lacks.
  std::uint32_t instancesOf(std::uint32_t block) const;

  // Adds the GPU's properties and its traces to the file. False if the traces exceed the limits.
  bool describe(rgp::RgpFile& file, const SampleConfig& config) const;

 private:
  rgp::AsicInfo asicInfo() const;
  bool addStream(rgp::RgpFile& file, std::uint32_t engine, Word limit) const;
  bool addCounters(rgp::RgpFile& file, const SampleConfig& config) const;
  Word wavesOn(std::uint32_t engine, const Command& command) const;

  GpuProperties properties_;
  Processor processor_;
  Word cycle_ = 1'000'000;
  bool isTracing_ = false;
  std::vector<Command> traced_;
};

}  // namespace hsareplay::pal
