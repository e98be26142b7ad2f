// The machine that --device and --gpus name.
#pragma once

#include "harness/launch/options.h"
#include "trace/format/machine.h"

namespace hsareplay::harness {

// Both throw Error. The file is a trace, or rocminfo's output.
trace::Machine machineFor(const MachineArguments& arguments);
trace::Machine machineInFile(const std::string& path);

// Such as "gfx90a", each once.
std::vector<std::string> gpuNamesOf(const trace::Machine& machine);

}  // namespace hsareplay::harness
