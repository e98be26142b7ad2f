#pragma once

#include <array>
#include <string>

namespace hsareplay::inline rocm {

// The kernels that HIP compiles for its own use have names that start with this.
inline constexpr std::string_view kHipKernelPrefix = "__amd_rocclr_";

// Without the ".kd" of its descriptor's symbol.
std::string_view kernelNameOf(std::string_view symbol);

// A shell pattern or the name itself, against a kernel's symbol, its demangled name, or that without its
// result type, template arguments and parameters.
class KernelName {
 public:
  explicit KernelName(std::string_view symbol);

  bool matches(const std::string& pattern) const;

  // Without patterns, for a name that a profiler printed.
  bool is(const std::string& name) const;

  const std::string& demangled() const { return spellings_[1]; }
  const std::string& bare() const { return spellings_[2]; }

 private:
  std::array<std::string, 3> spellings_;
};

}  // namespace hsareplay::inline rocm
