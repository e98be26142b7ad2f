// The HSA agents of the machine, which are called devices here, as "agent" means a profiler.
#pragma once

#include <string>

#include "rocm/api/entries.h"
#include "rocm/gpu/processor.h"

namespace hsareplay::agents {

struct Device {
  Word handle = 0;
  Word node = 0;
  std::string name;
  bool isCpu = false;  // An NPU is neither of these.
  bool isGpu = false;
  Word gpuIndex = 0;
  Processor processor;
  Word computeUnits = 0;
  Word simdsPerCu = 0;
  Word shaderEngines = 0;
  Word largestGroup = 0;
  Word largestGrid = 0;

  // As rocprofv3 has it.
  std::string label() const { return "Agent " + std::to_string(node); }
};

}  // namespace hsareplay::agents
