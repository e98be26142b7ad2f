// The thread on which host kernels run, while the caller holds the runtime lock.
//
// Under a seed, the device steps on whichever of the program's threads has the turn. A host kernel cannot run
// there: that thread's stack may be small, and its OpenMP team is made of threads that wait for their turn.
// No scheduler knows this thread or those that it starts, so they run freely and in real time, and the whole
// call is one step of the schedule.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <string>

#include "os/process/signals_blocked.h"

namespace hsareplay::mock {

class KernelThread {
 public:
  // The process's own. It is started when it is first needed, and never ends.
  static KernelThread& get();

  // Returns when the function has. `subject` names it in messages. Ends the process if the function waits for
  // something that cannot happen meanwhile.
  void run(const std::function<void()>& function, const std::string& subject);

 private:
  KernelThread();
  [[noreturn]] void serve();
  void awaitReturn(const std::string& subject);

  const int process_;
  const std::function<void()>* function_ = nullptr;
  std::atomic<std::uint32_t> isBusy_{0};
  bool hasExplainedWait_ = false;
};

// A thread that the caller starts while this exists counts as a host kernel's, and gets none of the program's
// signals.
class NamedAsKernelThread {
 public:
  NamedAsKernelThread();
  NamedAsKernelThread(const NamedAsKernelThread&) = delete;
  NamedAsKernelThread& operator=(const NamedAsKernelThread&) = delete;
  ~NamedAsKernelThread();

 private:
  SignalsBlocked blocked_;
  std::array<char, 16> previous_{};
};

// Without stdio, whose locks a host kernel or a thread that is standing still may hold.
void sayOfHostKernel(const std::string& message);
// Prints the message, and ends the process with the status for bad input.
[[noreturn]] void refuseHostKernel(const std::string& message);

}  // namespace hsareplay::mock
