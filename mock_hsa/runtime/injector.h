// Decides, occasion by occasion, whether one of the script's faults strikes.
#pragma once

#include <optional>

#include "protocol/script.h"
#include "rocm/code/kernel_name.h"

namespace hsareplay::mock {

class Injector {
 public:
  void reset(const protocol::Script& script, protocol::RunCounters& counters);

  void add(const protocol::Fault& fault) { faults_.push_back({fault}); }
  bool isEmpty() const { return faults_.empty(); }

  // The status that this call is to fail with.
  std::optional<Word> failureOf(FunctionId function);
  // Whether there is no room for so much in all.
  bool exceeds(protocol::Fault::Kind resource, Word amount);
  std::optional<protocol::GpuFault> gpuFaultOf(const KernelName& kernel);
  // How long the device leaves this packet alone; Fault::kAll is for ever.
  Word stallAt(Word queue, Word packet);
  Word handlerDelay();
  bool dropsWakeUp(protocol::Fault::Sleeper sleeper);
  bool has(protocol::RocrBug bug);

 private:
  // The first fault of that kind whose turn it is, of those that this occasion matches.
  template <class Predicate>
  const protocol::Fault* strike(protocol::Fault::Kind kind, Predicate matches);

  struct Counted {
    protocol::Fault fault;
    Word occasions = 0;
  };
  std::vector<Counted> faults_;
  protocol::RunCounters* counters_ = nullptr;
};

}  // namespace hsareplay::mock
