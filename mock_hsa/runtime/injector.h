// Decides, at each point where a fault could be injected, whether one of the script's faults applies.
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
  // Whether a total of `amount` exceeds an injected limit on the resource.
  bool exceeds(protocol::Fault::Kind resource, Word amount);
  std::optional<protocol::GpuFault> gpuFaultOf(const KernelName& kernel);
  // How long the device leaves this packet alone; Fault::kAll is for ever.
  Word stallAt(Word queue, Word packet);
  Word handlerDelay();
  bool dropsWakeUp(protocol::Fault::Sleeper sleeper);
  bool has(protocol::RocrBug bug);

 private:
  // Counts a match for each fault of that kind that `matches`, and returns the first one whose nth and count
  // cover this match.
  template <class Predicate>
  const protocol::Fault* trigger(protocol::Fault::Kind kind, Predicate matches);

  struct Counted {
    protocol::Fault fault;
    Word matchCount = 0;
  };
  std::vector<Counted> faults_;
  protocol::RunCounters* counters_ = nullptr;
};

}  // namespace hsareplay::mock
