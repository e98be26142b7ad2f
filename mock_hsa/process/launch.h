// What the command tells the mock in another process, through that process's environment.
#pragma once

#include "os/file.h"
#include "trace/format/machine.h"

namespace hsareplay::mock {

// The path of a file that shareMachine made. Without it, the mock is the default device.
inline constexpr const char* kMachineVariable = "HSAREPLAY_MACHINE";
// "5.2" or "6.3". Without it, the mock follows the machine, except that HIP 5 gets 5.2.
inline constexpr const char* kAbiVariable = "HSAREPLAY_ABI";
// Libraries that must load, one on each line. They lie beneath those of HSA_TOOLS_LIB.
inline constexpr const char* kToolsVariable = "HSAREPLAY_TOOLS";

// A file in memory, which other processes can open by its name for as long as it stays open here.
File shareMachine(const trace::Machine& machine);

// Nothing if kAbiVariable is not set.
std::optional<bool> requestedVersion6();

// A hash of all that the machine below depends on.
Word machineKey();
// Throws Error.
trace::Machine machineFromEnvironment();

}  // namespace hsareplay::mock
