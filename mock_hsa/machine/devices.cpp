#include "mock_hsa/machine/devices.h"

#include <algorithm>
#include <cctype>

#include "rocm/code/target.h"
#include "rocm/gpu/processor.h"

namespace hsareplay::mock {
namespace {

struct Model {
  std::string_view label;
  std::string_view productName;
  std::string_view target;
  Word chipId;
  Word asicRevision;
  Word computeUnits;
  Word shaderEngines;
  Word megahertz;
  std::array<Word, 4> cacheKibibytes;
  Word vramKibibytes;
  bool hasFineGrainedVram = false;
};

// An MI250X card appears as two GPUs, and its row describes one of them.
constexpr Model kDevices[] = {
    {"MI50", "AMD Instinct MI50/MI60", "gfx906", 0x66a1, 1, 60, 4, 1725, {16, 8192}, 33538048},
    {"MI210", "AMD Instinct MI210", "gfx90a", 0x740f, 1, 104, 8, 1700, {16, 8192}, 67092480, true},
    {"MI250X", "AMD Instinct MI250X", "gfx90a", 0x7408, 1, 110, 8, 1700, {16, 8192}, 67092480, true},
    {"MI300X",
     "AMD Instinct MI300X",
     "gfx942",
     0x74a1,
     1,
     304,
     32,
     2100,
     {32, 32768, 262144},
     201310208,
     true},
    {"RX6800", "AMD Radeon RX 6800", "gfx1030", 0x73bf, 1, 60, 4, 2475, {16, 4096, 131072}, 16760832},
    {"RX7900XTX", "Radeon RX 7900 XTX", "gfx1100", 0x744c, 0, 96, 6, 2371, {32, 6144, 98304}, 25149440},
};

AgentSpec gpuOf(const Model& device) {
  const Processor processor = Processor::named(device.target);
  AgentSpec gpu;
  gpu.name = device.target;
  gpu.productName = device.productName;
  using enum Target::Feature;
  gpu.isa = Target{gpu.name, processor.has(Processor::kSramecc) ? On : Unsupported,
                   processor.has(Processor::kXnack) ? Off : Unsupported}
                .isaName();
  gpu.chipId = device.chipId;
  gpu.asicRevision = device.asicRevision;
  gpu.computeUnits = device.computeUnits;
  gpu.simdsPerUnit = processor.simdsPerCu();
  gpu.wavesPerUnit = gpu.simdsPerUnit * processor.wavesPerSimd;
  gpu.wavefrontSize = processor.narrowestWave();
  gpu.shaderEngines = device.shaderEngines;
  gpu.arraysPerEngine = processor.isRdna() ? 2 : 1;
  gpu.megahertz = device.megahertz;
  gpu.cacheKibibytes = device.cacheKibibytes;
  gpu.pools = {{PoolSpec::kCoarse, device.vramKibibytes}, {PoolSpec::kExtendedFine, device.vramKibibytes}};
  if (device.hasFineGrainedVram) gpu.pools.push_back({PoolSpec::kFine, device.vramKibibytes});
  gpu.pools.push_back({0, processor.ldsKibibytes, true});
  return gpu;
}

// Always the same, so that a run does not depend on the machine that it happens on.
AgentSpec standardHost() {
  constexpr Word kMemoryKibibytes = Word{512} << 20;
  AgentSpec cpu;
  cpu.isGpu = false;
  cpu.name = cpu.productName = "hsareplay host";
  cpu.computeUnits = 64;
  cpu.megahertz = 2000;
  cpu.cacheKibibytes = {32};
  cpu.pools = {{PoolSpec::kFine, kMemoryKibibytes},
               {PoolSpec::kKernarg | PoolSpec::kFine, kMemoryKibibytes},
               {PoolSpec::kCoarse, kMemoryKibibytes}};
  return cpu;
}

}  // namespace

std::vector<std::string> deviceNames() {
  std::vector<std::string> names;
  for (const Model& device : kDevices) names.emplace_back(device.label);
  return names;
}

std::optional<std::vector<AgentSpec>> hostWith(std::string_view device, unsigned gpus) {
  std::string label;
  for (const char c : device) {
    if (c != ' ' && c != '-' && c != '_')
      label += static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  }
  const auto* found = std::ranges::find(kDevices, label, &Model::label);
  if (found == std::end(kDevices)) return std::nullopt;
  std::vector<AgentSpec> agents(1 + gpus, gpuOf(*found));
  agents.front() = standardHost();
  return agents;
}

}  // namespace hsareplay::mock
