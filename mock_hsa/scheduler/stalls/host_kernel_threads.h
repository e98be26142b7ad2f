// The thread that runs host kernels, and those that a host kernel starts, which inherit its name. They are
// part of the device: they run only while it holds the runtime lock, and no verdict counts them as the
// program's.
#pragma once

#include <sys/prctl.h>

#include "os/process/thread_status.h"

namespace hsareplay::mock {

inline constexpr std::string_view kHostKernelThreadName = "hsa-host-kernel";

inline bool runsHostKernels(std::int32_t tid) {
  return kernel::readTaskFile("self", tid, "comm").starts_with(kHostKernelThreadName);
}

// Async-signal-safe.
inline bool callerRunsHostKernels() {
  std::array<char, 16> name{};
  kernel::call(SYS_prctl, PR_GET_NAME, reinterpret_cast<long>(name.data()));
  return name.data() == kHostKernelThreadName;
}

}  // namespace hsareplay::mock
