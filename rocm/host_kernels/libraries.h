// Libraries of host kernels, and the choice of a function for a kernel.
//
// The order in which a library's files register their functions is the linker's, so it decides nothing. The
// most specific name wins, and of two that are as specific, the one from the earlier library.
#pragma once

#include <deque>
#include <vector>

#include "rocm/code/kernel_name.h"
#include "rocm/host_kernels/abi.h"

namespace hsareplay::inline rocm {

struct HostFunction {
  std::string library;
  std::string name;
  std::string kernels;  // Empty if only a scenario can choose it.
  hsareplay_function* function = nullptr;
};

// Whether a pattern chooses a kernel for a host function. Only a pattern that spells out their prefix chooses
// HIP's own kernels, so that "*" leaves hipMemcpy and hipMemset as they are.
bool choosesKernel(const std::string& pattern, const KernelName& kernel);

class HostKernelLibraries {
 public:
  // A library stays loaded. Throws Error.
  void load(const std::string& path);

  // These two return null if there is none.
  const HostFunction* servingKernel(const KernelName& kernel) const;
  const HostFunction* named(std::string_view name) const;

  const std::deque<HostFunction>& functions() const { return functions_; }

 private:
  std::vector<void*> handles_;
  std::deque<HostFunction> functions_;
};

}  // namespace hsareplay::inline rocm
