// A block counts only a few events at a time, so a long list takes several runs. All of a derived counter's
// inputs go into one pass, where they describe the same run of the kernel.
#pragma once

#include <map>
#include <memory>

#include "agents/counters/catalogue.h"
#include "agents/counters/description.h"

namespace hsareplay::agents {

class CounterPlan {
 public:
  struct Pass {
    std::vector<std::size_t> counters;  // Indices into the plan's.
    Catalogue::Events events;
  };
  struct Gpu {
    std::unique_ptr<Catalogue> catalogue;
    std::vector<Pass> passes;
  };

  // With an empty list, as many derived counters as one pass holds. Throws Error, with the nearest names, for
  // a counter that none of the GPUs has.
  CounterPlan(const CounterList& list, const std::vector<std::string>& gpuNames);

  const std::vector<std::string>& counters() const { return counters_; }
  const Gpu& of(const std::string& gpuName) const { return gpus_.at(gpuName); }
  // At least 1.
  std::size_t passCount() const;
  bool isWhole(const std::string& counter) const;

  // Throws the constructor's Error if none of the GPUs has the counter.
  void check(const CounterList::Entry& counter) const;

 private:
  void chooseDefaults();

  std::vector<std::string> counters_;
  std::map<std::string, Gpu> gpus_;
};

}  // namespace hsareplay::agents
