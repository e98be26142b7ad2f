// Decides, occasion by occasion, whether one of the script's faults strikes.
#pragma once

#include <optional>

#include "mock_hsa/script.h"
#include "trace/kernel_name.h"

namespace hsareplay::mock {

using trace::KernelName;

class Injector {
 public:
  void reset(const Script& script, Tally& tally);

  void add(const Fault& fault) { faults_.push_back({fault}); }
  bool isEmpty() const { return faults_.empty(); }

  // The status that this call is to fail with.
  std::optional<Word> failureOf(trace::FunctionId function);
  // Whether there is no room for so much in all.
  bool exceeds(Fault::Kind resource, Word amount);
  std::optional<Mishap> mishapOf(const KernelName& kernel);
  // How long the device leaves this packet alone; Fault::kAll is for ever.
  Word stallAt(Word queue, Word packet);
  Word handlerDelay();
  bool dropsWakeUp(Fault::Sleeper sleeper);
  bool has(RocrBug bug);

 private:
  // The first fault of that kind whose turn it is, of those that this occasion matches.
  template <class Predicate>
  const Fault* strike(Fault::Kind kind, Predicate matches);

  struct Counted {
    Fault fault;
    Word occasions = 0;
  };
  std::vector<Counted> faults_;
  Tally* tally_ = nullptr;
};

}  // namespace hsareplay::mock
