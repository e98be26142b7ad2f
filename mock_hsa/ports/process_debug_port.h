// The mock's end of the debug port.
#pragma once

#include <vector>

#include "mock_hsa/process/process.h"

namespace hsareplay::mock {

// The caller of these two must hold the runtime lock.
std::vector<RunningKernel> runningKernelsOf(Process& process);
std::vector<DebuggedCode> frozenCodeOf(Process& process);

class ProcessDebugPort final : public DebugPort {
 public:
  explicit ProcessDebugPort(Process& process) : process_(process) {}

  const RocrVersion& toolAbi() override { return locked()->toolAbi(); }
  void announceDebugger() override { locked()->context().debugger().isAnnounced = true; }
  bool attach(int notifier) override {
    const LockedProcess process = locked();
    if (process->runtime() != nullptr) process->context().debugger().attach(notifier);
    return process->runtime() != nullptr;
  }
  void detach() override { locked()->context().debugger().detach(); }
  std::vector<RunningKernel> runningKernels() override { return runningKernelsOf(*locked()); }
  std::vector<DebuggedCode> loadedCode() override { return frozenCodeOf(*locked()); }
  void applyStops(const DebuggerStops& stops) override { locked()->context().debugger().applyStops(stops); }
  void releaseException(Word kernel, bool delivered) override {
    locked()->context().debugger().release(kernel, delivered);
  }

 private:
  LockedProcess locked() { return LockedProcess(process_); }

  Process& process_;
};

}  // namespace hsareplay::mock
