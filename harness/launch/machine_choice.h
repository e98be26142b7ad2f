// The machine that --device and --gpus name.
#pragma once

#include "harness/launch/options.h"
#include "protocol/launch.h"
#include "trace/format/machine.h"

namespace hsareplay::harness {

// Both throw Error. The file is a trace, rocminfo's output, or a job's folder, whose first rank gives the
// machine.
trace::Machine machineFor(const MachineArguments& arguments);
trace::Machine machineInFile(const std::string& path, const trace::JobChoice& choice = {});

// Names such as "gfx90a": the first gives one for each GPU, and the second gives each name once.
std::vector<std::string> gpusOf(const trace::Machine& machine);
std::vector<std::string> gpuNamesOf(const trace::Machine& machine);

// For a replay. A profiler reads the machine from sysfs before the engine has opened the trace.
void showRecordedMachine(const std::string& trace, protocol::Launch& launch);

}  // namespace hsareplay::harness
