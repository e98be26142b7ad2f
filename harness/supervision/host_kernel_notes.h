// What a report says of a run's host kernels.
#pragma once

#include "diagnosis/report.h"
#include "protocol/run_file.h"

namespace hsareplay::harness {

// For the report of a crash on a host kernel's thread.
void nameCrashedHostKernel(diagnosis::Report& crash, const protocol::RunFile& run, pid_t process);

// Notes the libraries that served no launch, and the host kernels that had not returned when their process
// ended.
void noteHostKernels(diagnosis::Report& report, const protocol::Script& script, const protocol::RunFile& run);

}  // namespace hsareplay::harness
