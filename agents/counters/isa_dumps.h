// A file of instructions for each kernel that is profiled.
#pragma once

#include <set>

#include "agents/base/disassembler.h"
#include "agents/hsa/hsa_agent.h"

namespace hsareplay::agents {

class IsaDumps {
 public:
  // Throws Error.
  explicit IsaDumps(const OutputFolder& folder) : folder_(folder) {}

  // Says once for each reason why it cannot.
  void add(const Packet& dispatch);

 private:
  void write(const Kernel& kernel, const Device& gpu) const;

  const OutputFolder& folder_;
  const Disassembler disassembler_;
  std::set<Word> kernels_;
  std::set<std::string> complaints_;
};

}  // namespace hsareplay::agents
