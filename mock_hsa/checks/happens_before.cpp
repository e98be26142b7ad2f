#include "mock_hsa/checks/happens_before.h"

#include <algorithm>

namespace hsareplay::mock {

bool HappensBefore::isKnownAt(const WorkStep& step, Word hostTime) const {
  const std::deque<Chain::Known>& known = chains_[step.chain].known;
  const auto first = std::ranges::lower_bound(known, step.number, {}, &Chain::Known::number);
  return first != known.end() && first->hostTime <= hostTime;
}

bool HappensBefore::precedes(const WorkStep& step, const WorkOrder& order) const {
  const auto latest = order.steps.find(step.chain);
  return (latest != order.steps.end() && latest->second >= step.number) || isKnownAt(step, order.hostTime);
}

void HappensBefore::join(WorkOrder& into, const WorkOrder& other) const {
  const bool isLater = other.hostTime > into.hostTime;
  into.hostTime = std::max(into.hostTime, other.hostTime);
  const auto isKnown = [&](const auto& step) { return isKnownAt({step.first, step.second}, into.hostTime); };
  for (const auto member : {&WorkOrder::steps, &WorkOrder::gates}) {
    WorkOrder::Steps& steps = into.*member;
    if (isLater) std::erase_if(steps, isKnown);
    for (const auto& step : other.*member) {
      if (!isKnown(step)) steps[step.first] = std::max(steps[step.first], step.second);
    }
  }
}

std::size_t HappensBefore::chainThatFollows(const WorkOrder& order) {
  for (const auto& [chain, number] : order.steps) {
    if (chains_[chain].last == number) return chain;
  }
  for (; !endedChains_.empty(); endedChains_.pop_front()) {
    const WorkStep last{endedChains_.front(), chains_[endedChains_.front()].last};
    if (isKnownAt(last, order.hostTime)) return last.chain;
    if (isKnownAt(last, hostTime_)) break;
  }
  chains_.emplace_back();
  return chains_.size() - 1;
}

WorkStep HappensBefore::addStep(WorkOrder& order) {
  const std::size_t chain = chainThatFollows(order);
  return {chain, order.steps[chain] = ++chains_[chain].last};
}

void HappensBefore::learn(const WorkOrder& order) {
  for (const auto& [index, number] : order.steps) {
    if (isKnownAt({index, number}, hostTime_)) continue;
    Chain& chain = chains_[index];
    chain.known.push_back({number, ++hostTime_});
    while (chain.known.size() > 1 && chain.known[1].hostTime <= horizon()) chain.known.pop_front();
    if (number == chain.last && (endedChains_.empty() || endedChains_.back() != index))
      endedChains_.push_back(index);
  }
}

}  // namespace hsareplay::mock
