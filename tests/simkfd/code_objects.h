// The kernels and variables of loaded code. A driver is told nothing of them, but the first segment of a code
// object holds its ELF header, its metadata, its dynamic symbols and its descriptors.
#pragma once

#include "rocm/host_kernels/host_launch.h"

namespace simkfd {

struct LoadedKernel {
  hsareplay::KernelName name;
  hsareplay::HostLaunch::Kernel code;
};

// Callers hold deviceLock().

// Null if no symbol names that descriptor.
std::shared_ptr<const LoadedKernel> kernelAt(uint64_t kernelObject);
std::vector<hsareplay::HostKernelDevice::Variable> variablesBeside(uint64_t kernelObject);

}  // namespace simkfd
