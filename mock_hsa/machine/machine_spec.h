// A machine by the figures that tell one from another. ROCr's many other attributes follow from these.
#pragma once

#include <string>
#include <vector>

#include "trace/format/machine.h"

namespace hsareplay::mock {

struct PoolSpec {
  enum Flags : std::uint8_t { kKernarg = 1, kFine = 2, kCoarse = 4, kExtendedFine = 8 };

  Word flags = kCoarse;
  Word kibibytes = 0;
  bool isGroup = false;
};

struct AgentSpec {
  bool isGpu = true;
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
  std::vector<PoolSpec> pools;
};

// The machine as kDefaultRocr would describe it.
trace::Machine buildMachine(const std::vector<AgentSpec>& agents);

}  // namespace hsareplay::mock
