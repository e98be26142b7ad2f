// Which of a list's counters each dispatch gets, where some are only for one GPU or for one job's kernels.
#pragma once

#include <algorithm>

#include "agents/counters/counter_list.h"
#include "agents/hsa/kernels.h"

namespace hsareplay::agents {

class CounterChoice {
 public:
  explicit CounterChoice(const CounterList& list) : list_(list) {}

  // Call this once for each dispatch. Gives a flag for each counter, or no flags if the list has no such
  // filters.
  std::vector<bool> next(const Kernel& kernel, Word gpu) {
    if (!hasFilters_) return {};
    Seen& seen = kernels_[kernel.id];
    ++seen.launches;
    const auto asks = [&](const CounterList::Use& use) {
      if (use.gpu.value_or(gpu) != gpu) return false;
      if (!use.job) return true;
      const auto [answer, isNew] = seen.isWantedBy.try_emplace(use.job.get());
      if (isNew) answer->second = use.job->wantsKernel(kernel.symbol);
      return answer->second && use.job->wantsLaunch(seen.launches);
    };
    std::vector<bool> wanted;
    wanted.reserve(list_.counters.size());
    for (const CounterList::Entry& counter : list_.counters)
      wanted.push_back(std::ranges::any_of(counter.uses, asks));
    return wanted;
  }

 private:
  struct Seen {
    Word launches = 0;
    std::map<const CounterJob*, bool> isWantedBy;
  };

  const CounterList& list_;
  const bool hasFilters_ = std::ranges::any_of(list_.counters, [](const CounterList::Entry& counter) {
    return std::ranges::all_of(counter.uses, [](const CounterList::Use& use) { return use.gpu || use.job; });
  });
  std::map<Word, Seen> kernels_;
};

}  // namespace hsareplay::agents
