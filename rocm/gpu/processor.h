// What is known of each GPU processor (instruction set), such as gfx90a. processor.cpp has a row for each,
// and no other file tells processors apart by name.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace hsareplay::inline rocm {

// A column of the table of hardware counters in counter_events.cpp.
enum class CounterSet : std::uint8_t {
  kGfx8,
  kGfx9,
  kGfx906,
  kGfx908,
  kGfx90a,
  kGfx94,
  kGfx950,
  kGfx10,
  kGfx11,
  kGfx12,
  kUnknown
};

struct Processor {
  enum Feature : std::uint16_t {
    kXnack = 1 << 0,  // This and kSramecc are target features, which a target may have on or off.
    kSramecc = 1 << 1,
    kUnifiedVgprs = 1 << 2,  // Ordinary and accumulation registers share one file.
    kPackedIds = 1 << 3,     // All three work-item ids arrive in v0.
    kNoImages = 1 << 4,
    kAsyncScratchReclaim = 1 << 5,
    kWideL2 = 1 << 6,                // The L2 cache has 32 channels, not 16.
    kFirstSdmaInboundOnly = 1 << 7,  // ROCr gives the first copy engine no copy that leaves the GPU.
    kNoGlobalWaveSync = 1 << 8,      // The driver offers no GWS, which a cooperative queue needs.
  };

  std::string_view name{};
  std::uint32_t elfMachine = 0;  // EF_AMDGPU_MACH
  std::string_view generic{};    // The generic target whose code it also runs.
  std::uint32_t major = 0;       // 9 for gfx90a.
  // Both are for the processor's narrowest wave. On RDNA, a wave of 64 lanes has half of each.
  std::uint32_t vgprsPerSimd = 256;
  std::uint32_t vgprGranule = 4;
  std::uint32_t wavesPerSimd = 10;
  std::uint32_t ldsKibibytes = 64;  // For each compute unit.
  std::uint32_t ldsGranule = 512;
  CounterSet counters = CounterSet::kUnknown;
  // The RGP file's numbers for the generation and for its thread trace format. CDNA goes as gfx9.
  std::uint32_t rgpLevel = 3;
  std::uint32_t sqttVersion = 5;
  std::uint32_t features = 0;

  static std::span<const Processor> all();
  // Both give null for a processor that has no row.
  static const Processor* find(std::string_view name);
  static const Processor* findByElfFlags(std::uint32_t flags);
  // The name may end in target features. Agents also run on GPUs that are newer than the table, so one with
  // no row gets the facts of the nearest before it. A name that is no GPU's gives a `major` of 0.
  static Processor named(std::string_view name);

  bool has(Feature feature) const { return (features & feature) != 0; }
  bool isGeneric() const { return name.ends_with("-generic"); }
  bool hasCooperativeQueues() const { return major >= 9 && !has(kNoGlobalWaveSync); }
  bool isRdna() const { return major >= 10; }
  std::uint32_t narrowestWave() const { return isRdna() ? 32 : 64; }
  std::uint32_t simdsPerCu() const { return isRdna() ? 2 : 4; }
  std::uint32_t ldsBytes() const { return ldsKibibytes * 1024; }
};

}  // namespace hsareplay::inline rocm
