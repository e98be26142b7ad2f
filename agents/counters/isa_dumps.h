// A file of instructions for each kernel that is profiled.
#pragma once

#include <set>

#include "agents/hsa/hsa_agent.h"
#include "trace/disassembler.h"

namespace hsareplay::agents {

class IsaDumps {
 public:
  // Throws Error.
  explicit IsaDumps(const OutputFolder& folder) : folder_(folder) { trace::Disassembler::requireLibrary(); }

  // Says once for each reason why it cannot.
  void add(const Packet& dispatch);

 private:
  void write(const Kernel& kernel, const Device& gpu) const;

  const OutputFolder& folder_;
  std::set<Word> kernels_;
  std::set<std::string> complaints_;
};

}  // namespace hsareplay::agents
