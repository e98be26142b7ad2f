// The mock's end of the debug port.
#pragma once

#include <vector>

#include "mock_hsa/process/process.h"

namespace hsareplay::mock {

class ProcessPort final : public DebugPort {
 public:
  explicit ProcessPort(Process& process) : process_(process), context_(process.context()) {}

  const RocrVersion& toolAbi() override;
  void announceDebugger() override;
  bool attach(int notifier) override;
  void detach() override;
  std::vector<RunningKernel> runningKernels() override;
  std::vector<DebuggedCode> loadedCode() override;
  void applyStops(const DebuggerStops& stops) override;
  void releaseException(Word kernel, bool delivered) override;

 private:
  Process& process_;
  Context& context_;
};

// The caller must hold the runtime lock.
std::vector<RunningKernel> runningKernelsOf(Process& process);

}  // namespace hsareplay::mock
