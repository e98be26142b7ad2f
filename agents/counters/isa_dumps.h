// A file of instructions for each kernel that is profiled.
#pragma once

#include "agents/hsa/hsa_agent.h"

namespace hsareplay::agents {

// Warns, once for each reason, if the kernel cannot be disassembled.
void dumpIsa(const output::OutputFolder& folder, const Kernel& kernel, const Device& gpu);

}  // namespace hsareplay::agents
