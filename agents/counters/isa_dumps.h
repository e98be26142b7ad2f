// A file of instructions for each kernel that is profiled.
#pragma once

#include <set>

#include "agents/hsa/hsa_agent.h"
#include "rocm/code/disassembler.h"

namespace hsareplay::agents {

class IsaDumps {
 public:
  // Throws Error.
  explicit IsaDumps(const output::OutputFolder& folder) : folder_(folder) { Disassembler::requireLibrary(); }

  // Warns, once for each reason, if the kernel cannot be disassembled.
  void add(const Packet& dispatch);

 private:
  void write(const Kernel& kernel, const Device& gpu) const;

  const output::OutputFolder& folder_;
  std::set<Word> kernels_;
};

}  // namespace hsareplay::agents
