// The machine that --device and --gpus name.
#pragma once

#include "harness/launch/options.h"
#include "trace/format/machine.h"

namespace hsareplay::harness {

// Both throw Error. The file is a trace, or rocminfo's output.
trace::Machine machineFor(const MachineArguments& arguments);
trace::Machine machineInFile(const std::string& path);

// Names such as "gfx90a": the first gives one for each GPU, and the second gives each name once.
std::vector<std::string> gpusOf(const trace::Machine& machine);
std::vector<std::string> gpuNamesOf(const trace::Machine& machine);

}  // namespace hsareplay::harness
