// Numbers a program's dispatches, in the same way for a live run and for a trace.
#pragma once

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "protocol/hang_snapshot.h"

namespace hsareplay::protocol {

class LaunchCounter {
 public:
  HangSnapshot::Launch count(const AqlPacket& dispatch) {
    HangSnapshot::Launch& next = byKernel_[dispatch.words[AqlPacket::kKernelObject]];
    ++next.number;
    next.dispatch = ++dispatches_;
    const HangSnapshot::Launch launch = next;
    const std::array<Word, 3> grid = DispatchSizes::of(dispatch).grid;
    next.earlierLaunches = std::exchange(next.earlierGrid, grid) == grid ? next.earlierLaunches + 1 : 1;
    return launch;
  }

  // The kernel objects, by their last launches with the latest first.
  std::vector<Word> latestKernels() const {
    std::vector<Word> kernels;
    kernels.reserve(byKernel_.size());
    for (const auto& [kernel, launch] : byKernel_) kernels.push_back(kernel);
    std::ranges::sort(kernels, std::greater{}, [&](Word kernel) { return byKernel_.at(kernel).dispatch; });
    return kernels;
  }

 private:
  std::unordered_map<Word, HangSnapshot::Launch> byKernel_;
  Word dispatches_ = 0;
};

}  // namespace hsareplay::protocol
