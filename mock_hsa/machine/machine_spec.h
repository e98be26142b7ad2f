// A machine by the figures that tell one from another. ROCr's many other attributes follow from these.
#pragma once

#include <string>
#include <vector>

#include "trace/format/machine.h"

namespace hsareplay::mock {

// With the values of HSA_AGENT_INFO_DEVICE.
enum class DeviceKind : std::uint32_t { Cpu = 0, Gpu = 1, Npu = 3 };

// A GPU's made-up UUID and driver id are its node plus this.
inline constexpr Word kFirstDriverId = 0x5150;
// In HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES, which takes the property's value of 1 for the number of a bit.
inline constexpr Word kApuProperty = 1 << 1;

struct PoolSpec {
  enum Flags : std::uint8_t { kKernarg = 1, kFine = 2, kCoarse = 4, kExtendedFine = 8 };

  Word flags = kCoarse;
  Word kibibytes = 0;
  bool isGroup = false;
};

struct AgentSpec {
  DeviceKind kind = DeviceKind::Gpu;
  std::string name;
  std::string productName;
  std::string uuid;  // Made up if empty.
  std::string isa;
  Word chipId = 0;
  Word asicRevision = 0;
  Word computeUnits = 0;
  Word simdsPerUnit = 0;
  Word wavesPerUnit = 0;
  Word wavefrontSize = 0;
  Word shaderEngines = 0;
  Word arraysPerEngine = 0;
  Word megahertz = 0;
  Word cacheLineBytes = 64;
  std::array<Word, 4> cacheKibibytes{};
  bool isApu = false;
  bool isCoherentWithHost = false;
  std::vector<PoolSpec> pools;

  bool isCpu() const { return kind == DeviceKind::Cpu; }
  bool isGpu() const { return kind == DeviceKind::Gpu; }
};

// The machine as kDefaultRocr would describe it.
trace::Machine buildMachine(const std::vector<AgentSpec>& agents);

}  // namespace hsareplay::mock
