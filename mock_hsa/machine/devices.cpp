#include "mock_hsa/machine/devices.h"

#include <algorithm>
#include <cctype>

#include "rocm/code/target.h"
#include "rocm/gpu/processor.h"

namespace hsareplay::mock {
namespace {

struct Model {
  enum Feature : std::uint8_t {
    kFineVram = 1 << 0,  // It has a fine-grained pool too.
    kApu = 1 << 1,
    kOwnHost = 1 << 2,         // It has coherent access to CPUs of its own, four of which make a node.
    kNoExtendedVram = 1 << 3,  // It has no extended fine-grained pool.
  };

  std::string_view label;
  std::string_view productName;
  std::string_view target;
  Word chipId;
  Word asicRevision;
  Word computeUnits;
  Word shaderEngines;
  Word megahertz;
  Word cacheLineBytes;
  std::array<Word, 4> cacheKibibytes;
  Word vramKibibytes;
  std::uint32_t features;
};

using enum Model::Feature;

// A target's name stands for the first row that has it. An MI250X card appears as two GPUs, and its row
// describes one of them. The owner of a Strix Halo chooses how much memory its GPU has.
// clang-format off
constexpr Model kDevices[] = {
// label        product                   target     chip    rev CUs  SEs MHz   line caches                VRAM
  {"MI50",      "AMD Instinct MI50/MI60", "gfx906",  0x66a1, 1,  60,  4,  1725, 64,  {16, 8192},           33538048,  0},
  {"MI100",     "AMD Instinct MI100",     "gfx908",  0x738c, 2,  120, 8,  1502, 64,  {16, 8192},           33538048,  0},
  {"MI210",     "AMD Instinct MI210",     "gfx90a",  0x740f, 1,  104, 8,  1700, 64,  {16, 8192},           67092480,  kFineVram},
  {"MI250X",    "AMD Instinct MI250X",    "gfx90a",  0x7408, 1,  110, 8,  1700, 64,  {16, 8192},           67092480,  kFineVram},
  {"MI300X",    "AMD Instinct MI300X",    "gfx942",  0x74a1, 1,  304, 32, 2100, 64,  {32, 32768, 262144},  201310208, kFineVram},
  {"MI300A",    "AMD Instinct MI300A",    "gfx942",  0x74a0, 0,  228, 24, 2100, 64,  {32, 4096, 262144},   98381172,  kFineVram | kApu | kOwnHost},
  {"MI325X",    "AMD Instinct MI325X",    "gfx942",  0x74a5, 1,  304, 32, 2100, 128, {32, 4096, 262144},   268419072, kFineVram},
  {"MI350X",    "AMD Instinct MI350X",    "gfx950",  0x75a0, 0,  256, 32, 2200, 128, {32, 4096, 262144},   301973504, kFineVram},
  {"MI355X",    "AMD Instinct MI355X",    "gfx950",  0x75a3, 0,  256, 32, 2400, 128, {32, 4096, 262144},   301973504, kFineVram},
  {"RX6800",    "AMD Radeon RX 6800",     "gfx1030", 0x73bf, 1,  60,  4,  2475, 64,  {16, 4096, 131072},   16760832,  0},
  {"RX7900XTX", "Radeon RX 7900 XTX",     "gfx1100", 0x744c, 0,  96,  6,  2371, 64,  {32, 6144, 98304},    25149440,  0},
  {"RX9070XT",  "AMD Radeon RX 9070 XT",  "gfx1201", 0x7550, 1,  64,  4,  2400, 256, {32, 8192, 65536},    16695296,  kNoExtendedVram},
  {"StrixHalo", "Radeon 8060S Graphics",  "gfx1151", 0x1586, 0,  40,  2,  2900, 128, {32, 2048, 32768},    67108864,  kApu},
};
// clang-format on

// The processors of the Instinct GPUs. All others have one XCC and no xGMI.
struct Instinct {
  std::string_view target;
  Word shaderEnginesPerXcc;  // 0 if the GPU is not made of XCCs.
  Word xgmiEngines;
  Word xgmiMegabytesPerSecond;
};

constexpr Instinct kInstincts[] = {{"gfx906", 0, 0, 50000},
                                   {"gfx908", 0, 6, 46000},
                                   {"gfx90a", 0, 3, 50000},
                                   {"gfx942", 4, 14, 64000},
                                   {"gfx950", 4, 14, 76800}};

constexpr std::string_view kIsaPrefix = "amdgcn-amd-amdhsa--";

AgentSpec gpuOf(const Model& device, Target target) {
  const Processor processor = Processor::named(device.target);
  AgentSpec gpu;
  gpu.name = device.target;
  gpu.productName = device.productName;
  using enum Target::Feature;
  if (target.sramecc == Any) target.sramecc = On;
  if (target.xnack == Any) target.xnack = Off;
  gpu.isa = target.isaName();
  gpu.chipId = device.chipId;
  gpu.asicRevision = device.asicRevision;
  gpu.computeUnits = device.computeUnits;
  gpu.simdsPerUnit = processor.simdsPerCu();
  gpu.wavesPerUnit = gpu.simdsPerUnit * processor.wavesPerSimd;
  gpu.wavefrontSize = processor.narrowestWave();
  gpu.shaderEngines = device.shaderEngines;
  gpu.arraysPerEngine = processor.isRdna() ? 2 : 1;
  gpu.megahertz = device.megahertz;
  gpu.cacheLineBytes = device.cacheLineBytes;
  gpu.cacheKibibytes = device.cacheKibibytes;
  gpu.isApu = (device.features & kApu) != 0;
  gpu.isCoherentWithHost = (device.features & kOwnHost) != 0;
  gpu.pools = {{PoolSpec::kCoarse, device.vramKibibytes}};
  if ((device.features & kNoExtendedVram) == 0)
    gpu.pools.push_back({PoolSpec::kExtendedFine, device.vramKibibytes});
  if ((device.features & kFineVram) != 0) gpu.pools.push_back({PoolSpec::kFine, device.vramKibibytes});
  gpu.pools.push_back({0, processor.ldsKibibytes, true});
  return gpu;
}

// Never this machine's own, so that a run does not depend on the machine that it happens on.
AgentSpec cpuWith(Word threads, Word gibibytes) {
  const Word kibibytes = gibibytes << 20;
  AgentSpec cpu;
  cpu.kind = DeviceKind::Cpu;
  cpu.name = cpu.productName = "hsareplay host";
  cpu.computeUnits = threads;
  cpu.megahertz = 2000;
  cpu.cacheKibibytes = {32};
  // Those of ROCm 6.0 to 6.2. Listing one more takes a program more calls, and so would change what its saved
  // schedules mean. asSeenBy() adds the fourth pool of ROCm 6.3 when a version is asked for.
  cpu.pools = {{PoolSpec::kFine, kibibytes},
               {PoolSpec::kKernarg | PoolSpec::kFine, kibibytes},
               {PoolSpec::kCoarse, kibibytes}};
  return cpu;
}

std::string withoutCaseAndSpaces(std::string_view name) {
  std::string plain;
  for (const char c : name) {
    if (c != ' ' && c != '-' && c != '_')
      plain += static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  }
  return plain;
}

}  // namespace

std::vector<std::string> deviceTargets() {
  std::vector<std::string> targets;
  for (const Model& device : kDevices) {
    if (std::ranges::count(targets, device.target) == 0) targets.emplace_back(device.target);
  }
  return targets;
}

std::vector<std::string> deviceNames() {
  std::vector<std::string> names;
  for (const Model& device : kDevices) names.emplace_back(device.label);
  std::ranges::move(deviceTargets(), std::back_inserter(names));
  return names;
}

std::optional<std::vector<AgentSpec>> hostWith(std::string_view device, unsigned gpus) {
  if (device.starts_with(kIsaPrefix)) device.remove_prefix(kIsaPrefix.size());
  const std::size_t features = std::min(device.find(':'), device.size());
  const std::string wanted = withoutCaseAndSpaces(device.substr(0, features));
  const auto* found = std::ranges::find_if(kDevices, [&](const Model& model) {
    return std::ranges::count(std::array{model.label, model.productName, model.target}, wanted,
                              withoutCaseAndSpaces) > 0;
  });
  if (found == std::end(kDevices)) return std::nullopt;
  const std::optional<Target> target =
      Target::parse(std::string(kIsaPrefix).append(found->target).append(device.substr(features)));
  if (!target) return std::nullopt;
  std::vector<AgentSpec> agents =
      (found->features & kOwnHost) != 0 ? std::vector(4, cpuWith(48, 128)) : std::vector(1, cpuWith(64, 512));
  agents.insert(agents.end(), gpus, gpuOf(*found, *target));
  return agents;
}

GpuTraits traitsOf(std::string_view target, Word shaderEngines) {
  const auto* found = std::ranges::find(kInstincts, target, &Instinct::target);
  if (found == std::end(kInstincts)) return {};
  // A partition of a GPU has fewer shader engines, and so fewer XCCs.
  const Word xccs = found->shaderEnginesPerXcc != 0 ? shaderEngines / found->shaderEnginesPerXcc : 1;
  return {std::max<Word>(xccs, 1), found->xgmiEngines, found->xgmiMegabytesPerSecond};
}

}  // namespace hsareplay::mock
