// A block counts only a few events at a time, so a long list takes several runs. All of a derived counter's
// inputs go into one pass, where they describe the same run of the kernel.
#pragma once

#include <map>
#include <memory>

#include "agents/counters/catalogue.h"
#include "agents/counters/counter_list.h"

namespace hsareplay::agents {

// The hardware events that are counted together.
class EventSet {
 public:
  // Adds the counter's events, or returns false and changes nothing if they do not fit.
  bool addIfRoom(const Expression& counter);
  // In the order of the hardware's registers, in which an accumulator follows the event that it adds up.
  std::vector<const CounterEvent*> inOrder() const;

 private:
  bool add(const Expression& node);

  // By block and select, because two names can mean one event.
  std::map<std::pair<unsigned, unsigned>, const CounterEvent*> events_;
  // The samples do not say which register they are from, so there is at most one such pair.
  const CounterEvent* accumulator_ = nullptr;
  const CounterEvent* accumulated_ = nullptr;
};

class CounterPlan {
 public:
  struct Pass {
    std::map<std::size_t, Expression> counters;  // By their indices in the plan's.
    EventSet events;
  };
  struct Gpu {
    std::unique_ptr<Catalogue> catalogue;
    std::vector<Pass> passes;
  };

  // With an empty list, as many derived counters as one pass holds. Throws Error, with the nearest names, for
  // a counter that is not known for any of the GPUs.
  CounterPlan(const CounterList& list, const std::vector<std::string>& gpuNames);

  const std::vector<std::string>& counters() const { return counters_; }
  const Gpu& of(const std::string& gpuName) const { return gpus_.at(gpuName); }
  // At least 1.
  std::size_t passCount() const;
  // Whether its values are always whole numbers.
  bool isWhole(std::size_t counter) const;

  // Throws the constructor's Error if the counter is not known for any of the GPUs.
  void check(const CounterList::Entry& counter) const;

 private:
  void chooseDefaults();

  std::vector<std::string> counters_;
  std::map<std::string, Gpu> gpus_;
};

}  // namespace hsareplay::agents
