// The parts of the mock's script, from what a user writes or has measured. docs/faults.md lists the faults
// and a scenario's keys.
#pragma once

#include "protocol/script.h"

namespace hsareplay::harness {

// KIND, or KIND:KEY=VALUE,... where the first value may stand without its key. Throws Error, with the
// choices.
protocol::Fault parseFault(const std::string& spec);

// Adds to `script` what a TOML file of [[kernel]] tables says. Throws Error, with the file and line.
protocol::Script readScenario(const std::string& path, protocol::Script script = {});

// The absolute path of a library of host kernels. Throws Error if it is no file.
std::string hostKernelLibrary(const std::string& path);
void addHostKernels(protocol::Script& script, const std::string& library);
bool hasHostKernels(const protocol::Script& script);

// A counter_collection.csv, as rocprofv3 or the counter agent wrote it. Throws Error, with the line.
std::vector<protocol::MeasuredKernel> readCounterValues(const std::string& path);

// "pointers,leaks", added to `checks`. Throws Error.
protocol::Checks parseChecks(std::string_view list, protocol::Checks checks = {});

}  // namespace hsareplay::harness
